{% include "overview/attempts.sql" %}

where extractions.pipeline = :pipeline and extractions.market = :market and airflow_run_id = :run_id
order by extractions.extraction_id desc
limit 1
