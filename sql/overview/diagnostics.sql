select experiment, severity, message
from geoab.current_diagnostics
where pipeline = :pipeline and market = :market and severity <> 'info'
order by severity = 'blocking' desc, as_of desc, position
