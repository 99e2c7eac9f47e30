select extraction_id, name, part
from geoab.staging
join geoab.extractions using (extraction_id)
where has_user_ids and (:everywhere or market = :market)
