select coalesce(max(segment_id), 0) as segment_id
from geoab.segment_allocations
where market = :market
