-- The withdrawals of runs that had read this experiment.
select as_of, author, reason, withdrawn_at
from geoab.withdrawals
join geoab.experiment_readouts using (market, as_of)
where pipeline = 'readout' and market = :market and experiment = :experiment
    and withdrawn_at > (
        select min(published_at) from geoab.experiment_revisions
        where market = :market and experiment = :experiment
    )
