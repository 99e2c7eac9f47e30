-- `warnings` holds the messages of the diagnostics that concern the whole run.
update geoab.extractions
set diagnostics = diagnostics || jsonb_build_array(document),
    warnings = case
        when document ->> 'experiment' is not null or warnings ? (document ->> 'message')
        then warnings
        else warnings || jsonb_build_array(document -> 'message')
    end
from (select cast(:document as jsonb) as document) as added
where extraction_id = :extraction_id
    and document not in (select jsonb_array_elements(diagnostics))
