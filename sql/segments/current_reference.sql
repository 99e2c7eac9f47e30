select reference_id, cast(model as text) as model
from geoab.active_segment_references
where market = :market and signature = :signature
order by reference_id desc
limit 1
