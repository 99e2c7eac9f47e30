-- The orders that would have been placed on the days of the demo's campaign without it.
select order_id, location_id, ordered_at, amount, user_id, cancelled_at, refunded_amount
from source.orders
where market = :market and order_id not like 'video-%'
    and cast(ordered_at at time zone :timezone as date) between :start and :end
order by order_id
