-- One page of the version history, newest first.
select version, saved_at, saved_by, layout
from geoab.site_layouts
where market = :market and (:before is null or version < :before)
order by version desc
limit :limit
