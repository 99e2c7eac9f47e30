select 'launch' as kind, author, launched_at as recorded_at, null as reason,
    cast(null as date) as last_day
from geoab.experiments
where market = :market and experiment = :name
union all
select case when is_cancelled then 'cancellation' else 'stop' end, author, stopped_at, reason,
    last_day
from geoab.experiment_stops
where market = :market and experiment = :name
order by recorded_at
