{% include "overview/attempts.sql" %}

where extractions.extraction_id = (
    select extraction_id from geoab.current_runs where pipeline = :pipeline and market = :market
)
