-- The experiment's newest readout, if it is withdrawn.
select readouts.as_of, author, reason
from geoab.experiment_readouts as readouts
join geoab.withdrawn_runs as runs using (market, as_of)
join geoab.withdrawals using (extraction_id)
where runs.pipeline = 'readout' and readouts.market = :market and experiment = :experiment
    and readouts.as_of = (
        select max(as_of) from geoab.experiment_readouts
        where market = :market and experiment = :experiment
    )
