-- The run that is current once `extraction_id` is withdrawn.
{% include "overview/attempts.sql" %}

where extractions.extraction_id = (
    select extraction_id
    from geoab.active_runs
    where pipeline = :pipeline and market = :market and extraction_id <> :extraction_id
    order by cutoff desc
    limit 1
)
