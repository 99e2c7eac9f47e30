{% include "overview/attempts.sql" %}

where extractions.extraction_id = :extraction_id
