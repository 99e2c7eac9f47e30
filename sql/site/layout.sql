-- The latest layout or, given a cutoff, the latest earlier one that has slots.
select version, layout
from geoab.site_layouts
where market = :market
    and (:before is null or (saved_at < :before and layout -> 'slots' <> '[]'))
order by version desc
limit 1
