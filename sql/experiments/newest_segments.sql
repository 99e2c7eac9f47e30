-- From the assignments, not the ledger: an old run's customers may be past their retention.
select max(as_of)
from geoab.segment_assignments
where market = :market and as_of <= :day
    and as_of not in (
        select as_of from geoab.withdrawn_runs where pipeline = 'segments' and market = :market
    )
