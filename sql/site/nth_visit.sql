-- The time of the nth visit from :time on or, with is_backward, before it. No row if there is none.
select visited_at
from geoab.site_visits
where market = :market and visited_at {{ "<" if is_backward else ">=" }} :time
order by visited_at {{ "desc" if is_backward else "asc" }}
offset :n - 1
limit 1
