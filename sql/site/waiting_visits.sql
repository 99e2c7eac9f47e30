-- The visits that are recorded but not yet counted.
select count(*), count(*) filter (where converted_at < :seen_until)
from geoab.site_visits
where market = :market and visited_at >= :counted_until and visited_at < :seen_until
