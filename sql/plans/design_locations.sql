-- A design of an earlier release has no daily_orders, so it takes those of the current run.
select
    locations.design_id, location_id, coalesce(locations.name, location_id) as name,
    locations.latitude, locations.longitude, locations.group_name, locations.arm, locations.cell,
    locations.reason, coalesce(locations.daily_orders, assignments.daily_orders) as daily_orders
from geoab.geo_design_locations as locations
left join geoab.current_geo_assignments as assignments using (market, location_id)
where market = :market and locations.design_id = any(cast(:design_ids as text[]))
order by daily_orders desc nulls last, name
