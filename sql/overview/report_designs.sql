select design_id, mde, is_testable, rank
from geoab.geo_splits
where market = :market and as_of = :as_of
order by rank
