-- The ledger says which run is newest, so a run that published no rows here still counts.
create view geoab.current_{{ table }} as
select *
from geoab.{{ table }}
where (market, as_of) in (
    select market, {{ "cutoff" if intraday else "as_of" }}
    from geoab.current_runs
    where pipeline = '{{ pipeline }}'
)
