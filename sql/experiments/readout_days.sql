-- The last day that any readout has counted, and that of the active final readouts.
select
    max(last_day) as seen_through,
    max(last_day) filter (
        where is_final and revision in (
            select revision
            from geoab.active_experiment_readouts
            where market = :market and experiment = :name
        )
    ) as final_through
from geoab.experiment_revisions
where market = :market and experiment = :name
