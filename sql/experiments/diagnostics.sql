select code, severity, location_ids, start_date, end_date, message
from geoab.diagnostics
where extraction_id = :extraction_id and experiment = :experiment
order by position
