-- Each result of each experiment's current readout, with its run. The main result comes first.
select
    results.*, readouts.as_of as readout_as_of, revisions.last_day, revisions.amendment_count,
    revisions.caveats, runs.extraction_id, runs.warnings, run_start.started_at,
    coalesce(stops.stopped_at <= run_start.started_at, false) as is_stop_applied
from geoab.current_experiment_readouts as readouts
join geoab.experiment_revisions as revisions using (market, experiment, revision)
join geoab.experiment_results as results using (market, experiment, revision)
join geoab.experiments using (market, experiment)
left join geoab.experiment_stops as stops using (market, experiment)
left join geoab.runs
    on (runs.pipeline, runs.market, runs.as_of) = ('readout', readouts.market, readouts.as_of)
left join geoab.extractions on extractions.extraction_id = runs.extraction_id
cross join lateral (
    select coalesce(extractions.started_at, revisions.published_at) as started_at
) as run_start
where readouts.market = :market
order by
    results.cell, results.metric <> experiments.metric, results.metric <> 'orders',
    results.metric <> 'revenue', results.metric
