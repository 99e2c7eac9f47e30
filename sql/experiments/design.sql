select cast(split as text) as split, method, as_of, (
    select start_date
    from geoab.geo_design_origins
    where market = :market and design_id = :design_id
    order by extraction_id desc
    limit 1
) as start
from geoab.geo_designs
where market = :market and design_id = :design_id
