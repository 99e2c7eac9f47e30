create view geoab.current_runs as
select distinct on (pipeline, market) *
from geoab.runs
order by pipeline, market, cutoff desc
