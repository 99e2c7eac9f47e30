-- Retention is measured from the newest run, which may be the one being published.
delete from geoab.{{ table }}
where market = :market and as_of < (
    select greatest(max(as_of), :as_of) - :retention_days
    from geoab.active_runs
    where pipeline = 'segments' and market = :market
)
