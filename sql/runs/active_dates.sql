select distinct as_of
from geoab.active_runs
where pipeline = :pipeline and market = :market
order by as_of desc
limit 5
