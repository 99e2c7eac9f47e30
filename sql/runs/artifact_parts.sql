select content
from geoab.staging
where extraction_id = :extraction_id and name = :name
order by part
