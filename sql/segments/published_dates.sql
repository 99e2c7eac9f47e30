select as_of
from geoab.active_segment_models
where market = :market
order by as_of desc
