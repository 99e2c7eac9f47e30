-- Selects every location id of the market, those in source.locations first.
select location_id
from (
    select 1 as priority, location_id from source.locations where market = :market
    union select 2, code from source.location_map where market = :market
    union select distinct 3, location_id from source.orders where market = :market
    union select distinct 3, location_id from source.daily_orders where market = :market
    union select distinct 4, location_id from source.spend where market = :market
) as ids
where location_id is not null
order by priority, location_id
