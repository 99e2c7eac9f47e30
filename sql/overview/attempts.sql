-- Extractions, each with its outcome. The including query filters and orders them.
select
    extractions.extraction_id, extractions.pipeline, extractions.market, extractions.as_of,
    extractions.cutoff, started_at, airflow_run_id, is_valid, own.published_at,
    extractions.extraction_id in (select extraction_id from geoab.current_runs) as is_current,
    exists (select from geoab.reports where extraction_id = own.extraction_id) as has_report,
    (
        select max(extraction_id)
        from geoab.runs
        where (pipeline, market, as_of) = (extractions.pipeline, extractions.market, extractions.as_of)
            and (cutoff = extractions.cutoff or pipeline <> 'site')
            and extraction_id <> extractions.extraction_id
    ) as published_id,
    withdrawn_at, withdrawals.author as withdrawn_by, withdrawals.reason as withdrawal_reason,
    cast(
        jsonb_path_query_first(diagnostics, '$[*] ? (@.code == "wrong_as_of")') ->> 'end_date' as date
    ) as working_as_of
from geoab.extractions
left join geoab.runs as own using (extraction_id)
left join geoab.withdrawals using (extraction_id)
