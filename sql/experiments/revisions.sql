-- The final revisions that runs up to this one found, each under the first date that found it.
select
    revision, min(readouts.as_of) as as_of, verdict,
    case when verdict <> 'withheld' then lift end as lift,
    case when verdict <> 'withheld' then incremental end as incremental
from geoab.active_experiment_readouts as readouts
join geoab.experiment_results using (market, experiment, revision)
join geoab.experiments using (market, experiment, metric)
where market = :market and experiment = :experiment and readouts.as_of <= :as_of
    and is_final and cell = 0
group by 1, 3, 4, 5
order by 2
