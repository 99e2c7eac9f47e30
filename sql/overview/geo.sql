select *
from geoab.current_geo_splits
where market = :market and rank = 1
