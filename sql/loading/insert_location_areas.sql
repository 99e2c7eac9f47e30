-- Inserts the area of each new location, and returns the locations stored with another area.
with incoming as (
    select * from unnest(cast(:location_ids as text[]), cast(:areas as text[])) as t (location_id, area)
), inserted as (
    insert into source.location_areas (market, input, area_column, location_id, area)
    select :market, :input, :area_column, location_id, area from incoming
    on conflict do nothing
)
select location_id
from source.location_areas as stored
join incoming using (location_id)
where (market, input, area_column) = (:market, :input, :area_column)
  and stored.area <> incoming.area
