select design_id, cast(split as text) as split
from geoab.geo_designs
where market = :market and design_id = any(:design_ids)
