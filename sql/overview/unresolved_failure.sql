-- The latest extraction that failed validation and would have become current. Any later
-- publication resolves it, except a backfill of an earlier date, which says nothing of newer data.
{% include "overview/attempts.sql" %}

where extractions.pipeline = :pipeline and extractions.market = :market and not is_valid
    and extractions.cutoff <= now()
    and started_at > coalesce(cast(:resolved_at as timestamptz), '-infinity')
    and extractions.cutoff >= all (
        select cutoff from geoab.current_runs where pipeline = :pipeline and market = :market
    )
    and not exists (
        select
        from geoab.runs
        join geoab.extractions as later using (extraction_id)
        where runs.pipeline = :pipeline and runs.market = :market
            and later.extraction_id > extractions.extraction_id
            and (
                later.cutoff >= extractions.cutoff
                or not starts_with(coalesce(later.airflow_run_id, ''), 'backfill__')
            )
    )
order by extractions.cutoff desc, extractions.extraction_id desc
limit 1
