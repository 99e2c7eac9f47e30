select experiment, segment_id, name
from geoab.experiment_segments
where market = :market
order by experiment, segment_id
