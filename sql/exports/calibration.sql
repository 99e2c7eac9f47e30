-- One row per experiment and metric, or per cell and metric: the cells' sum would count them twice.
with results as (
    select *, max(cell) over (partition by experiment) as cells
    from geoab.current_experiment_results
    where market = :market and experiment not in (
        -- Without a verdict on the planned metric, no other metric of it is reliable either.
        select experiment
        from geoab.current_experiment_results
        join geoab.experiments using (market, experiment, metric)
        where market = :market and verdict = 'withheld'
    )
), test_cells as (
    select experiment, cell, json_agg(location_id order by location_id) as ids
    from geoab.experiment_locations
    where market = :market and arm = 'test'
    group by experiment, cell
)
select
    results.market,
    results.experiment,
    test_cells.cell,
    channel,
    test_type,
    start_date,
    least(end_date + extend_days, stops.last_day, revisions.last_day) as end_date,
    revisions.last_day as measured_to,
    cast(test_cells.ids as text) as places,
    results.metric,
    basis,
    incremental_spend,
    total_incremental as incremental,
    iroas,
    iroas_standard_error,
    iroas_low,
    iroas_high,
    1 - alpha * case when alternative = 'two-sided' then 1 else 2 end as confidence,
    lift,
    results.verdict,
    case when results.is_final and not is_outdated then 'final' else 'interim' end as status,
    stops.last_day is not null as was_stopped,
    forced_despite is not null as was_forced,
    revisions.amendment_count > 0 as was_amended,
    results.revision,
    is_outdated
from results
join geoab.experiments using (market, experiment)
join geoab.experiment_revisions as revisions using (market, experiment, revision)
left join geoab.experiment_stops as stops using (market, experiment)
join test_cells
    on test_cells.experiment = results.experiment and test_cells.cell = greatest(results.cell, 1)
cross join lateral (
    select
        cast(coalesce(sum(extend_days), 0) as integer) as extend_days,
        count(*) > revisions.amendment_count as is_outdated
    from geoab.experiment_amendments
    where (market, experiment) = (results.market, results.experiment)
) as amendments
where (results.cell > 0 or cells = 0) and results.verdict is distinct from 'withheld'
order by start_date, results.experiment, test_cells.cell, results.metric
