-- The forecast columns are null if the run has no value forecast.
select segments.*, horizon_days, expected_revenue, expected_bookings
from geoab.current_segments as segments
left join geoab.customer_value_models using (market, as_of)
left join (
    select
        segment_id,
        sum(expected_revenue) as expected_revenue,
        sum(expected_bookings) as expected_bookings
    from geoab.current_segment_values
    where market = :market
    group by segment_id
) as forecasts using (segment_id)
where market = :market
order by coalesce(expected_revenue, expected_bookings) desc nulls last, customers desc, segment_id
