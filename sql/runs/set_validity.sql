update geoab.extractions
set is_valid = :is_valid
where extraction_id = :extraction_id
