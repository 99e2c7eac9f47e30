insert into geoab.experiment_charts (market, experiment, revision, charts)
select market, experiment, revision, cast(:charts as jsonb)
from geoab.experiment_readouts
join geoab.runs using (market, as_of)
where extraction_id = :extraction_id and experiment = :experiment
on conflict (market, experiment, revision) do update set charts = excluded.charts;

-- A page shows only the current readout, and every daily run makes a revision.
delete from geoab.experiment_charts
where market = :market and experiment = :experiment
    and (experiment, revision) not in (
        select experiment, revision from geoab.current_experiment_readouts where market = :market
    )
