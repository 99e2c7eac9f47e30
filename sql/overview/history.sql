{% include "overview/attempts.sql" %}

where extractions.pipeline = :pipeline and extractions.market = :market
    and extractions.extraction_id < coalesce(:before, extractions.extraction_id + 1)
order by extractions.extraction_id desc
limit :limit
