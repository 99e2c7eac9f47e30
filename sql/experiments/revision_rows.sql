select *
from geoab.{{ table }}
where (market, experiment, revision, metric) = (:market, :experiment, :revision, :metric)
order by {{ order }}
