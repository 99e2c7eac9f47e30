select as_of, jsonb_array_length(model -> 'segments') as k, signature, reason
from geoab.active_segment_references
where market = :market
order by reference_id
