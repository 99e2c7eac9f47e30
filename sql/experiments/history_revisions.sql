-- Every revision of an experiment, with its main lift and the DAG run that wrote it.
select
    revision, revisions.published_at, revisions.is_final, revisions.last_day, revisions.verdict,
    analysis_version, amendment_count, lift, airflow_run_id,
    exists (
        select from geoab.experiment_stops
        where market = :market and experiment = :experiment and stopped_at <= extraction.started_at
    ) as is_after_stop
from geoab.experiment_revisions as revisions
join geoab.experiments using (market, experiment)
join geoab.experiment_results using (market, experiment, revision, metric)
left join lateral (
    select airflow_run_id, started_at
    from geoab.extractions
    where (pipeline, market, as_of) = ('readout', :market, revisions.as_of)
        and is_valid and started_at <= revisions.published_at
    order by extraction_id desc
    limit 1
) as extraction on true
where market = :market and experiment = :experiment and cell = 0
order by revision
