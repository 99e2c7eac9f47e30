select code, min(message) as message
from geoab.current_diagnostics
where market = :market and experiment = :name and severity = 'blocking'
group by code
order by code
