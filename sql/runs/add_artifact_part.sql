insert into geoab.staging (extraction_id, name, part, has_user_ids, content)
values (:extraction_id, :name, :part, :has_user_ids, :content)
