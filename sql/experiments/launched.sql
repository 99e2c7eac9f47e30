select
    experiment as name, split, start_date as start, cooldown_days, channel, test_type, method,
    history_days, design_id, forced_despite, segments_as_of, stopped_on, period_days,
    metric_definition, exposed_starts, coalesce(starts, '{}') as starts,
    coalesce(is_cancelled, false) as is_cancelled, coalesce(amendments, '[]') as amendments
from geoab.experiments
left join (
    select market, experiment, jsonb_object_agg(location_id, start_date) as starts
    from geoab.experiment_locations
    where arm = 'test'
    group by market, experiment
    having min(start_date) < max(start_date)
) as rollouts using (market, experiment)
left join (
    select market, experiment, max(last_day) as stopped_on, bool_or(is_cancelled) as is_cancelled
    from geoab.experiment_stops
    group by market, experiment
) as stops using (market, experiment)
left join (
    select market, experiment, jsonb_agg(records order by amendment) as amendments
    from geoab.experiment_amendments as records
    group by market, experiment
) as amended using (market, experiment)
where market = :market
order by start_date desc, experiment
