-- A run for an earlier date, made after the current one, with other figures for the same days.
select extraction_id, readouts.as_of, revision
from geoab.experiment_readouts as readouts
join geoab.experiment_revisions as revisions using (market, experiment, revision)
join geoab.active_runs as runs
    on (runs.pipeline, runs.market, runs.as_of) = ('readout', readouts.market, readouts.as_of)
where readouts.market = :market and experiment = :experiment
    and extraction_id > :extraction_id and revision <> :revision and last_day >= :last_day
order by extraction_id desc
limit 1
