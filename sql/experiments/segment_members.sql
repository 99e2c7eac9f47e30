select user_id, segment_id
from geoab.segment_assignments
where market = :market and as_of = :segments_as_of
