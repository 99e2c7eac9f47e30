-- An extraction's diagnostics are append-only, so a retry adds only the new positions.
insert into geoab.diagnostics (
    extraction_id, position, pipeline, market, as_of,
    experiment, code, severity, location_ids, start_date, end_date, message
)
select extraction_id, element.position, pipeline, market, as_of, diagnostic.*
from geoab.extractions
cross join jsonb_array_elements(diagnostics) with ordinality as element (document, position)
cross join jsonb_to_record(element.document) as diagnostic (
    experiment text, code text, severity text, location_ids text[],
    start_date date, end_date date, message text
)
where extraction_id = :extraction_id
on conflict do nothing
