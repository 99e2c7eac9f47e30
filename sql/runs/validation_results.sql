select name, severity, passed, failing_rows, message
from geoab.validation_results
where extraction_id = :extraction_id
order by position
