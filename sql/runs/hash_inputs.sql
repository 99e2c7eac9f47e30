update geoab.extractions
set input_hash = (
    select encode(sha256(coalesce(string_agg(sha256(content), '' order by name, part), '')), 'hex')
    from geoab.staging
    where extraction_id = :extraction_id
)
where extraction_id = :extraction_id
