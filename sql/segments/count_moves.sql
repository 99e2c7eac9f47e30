select
    previous_as_of,
    count(*) filter (where from_segment_id is null) as joined,
    count(*) filter (where to_segment_id is null) as departed,
    count(*) filter (where from_segment_id <> to_segment_id) as moved
from geoab.segment_moves
where market = :market and as_of = :as_of
group by previous_as_of
