-- The latest checkpoint of live visits, optionally limited to those before a cutoff.
-- One without a layout_version used the latest earlier layout that has slots.
select as_of, learning, seen_until, counted_until, optimizer, coalesce(layout_version, (
    select max(version) from geoab.site_layouts
    where market = :market and saved_at < as_of and layout -> 'slots' <> '[]'
), 0) as layout_version
from geoab.site_checkpoints
where market = :market and source = 'live' and (:before is null or as_of < :before)
    and {% include "site/is_not_withdrawn.sql" %}
order by as_of desc
limit 1
