-- The market's current segments run, or no row. `horizon_days` is null without a value forecast.
select
    as_of,
    array_agg(cast(segment_id as text) order by segment_id) as segment_ids,
    (select horizon_days from geoab.current_customer_value_models where market = :market),
    (
        select min(message)
        from geoab.current_diagnostics
        where market = :market and code = 'no_value_forecast'
    ) as no_forecast_reason
from geoab.current_segments
where market = :market
group by as_of
