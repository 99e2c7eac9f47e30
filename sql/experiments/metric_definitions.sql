-- A named metric keeps the definition with which the experiment first measured it.
select distinct metric, metric_definition
from geoab.experiment_results
where market = :market and experiment = :experiment and metric_definition is not null
order by metric
