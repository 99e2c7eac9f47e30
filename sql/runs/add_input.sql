update geoab.extractions
set inputs = inputs || cast(:new_inputs as jsonb)
where extraction_id = :extraction_id
