-- Experiments that earlier runs have read as final, with all their amendments, for long enough.
select experiment, (array_agg(analysis_version order by readouts.as_of desc))[1] as analysis_version
from geoab.active_experiment_readouts as readouts
join geoab.experiment_revisions as revisions using (market, experiment, revision)
where market = :market and is_final and readouts.as_of < :as_of
    and amendment_count = (
        select count(*) from geoab.experiment_amendments
        where market = :market and experiment = revisions.experiment
    )
group by experiment
having max(readouts.as_of) - min(readouts.as_of) >= :revise_days
