insert into geoab.geo_design_origins (market, design_id, extraction_id)
select market, design_id, extraction_id
from geoab.geo_splits
join geoab.runs using (market, as_of)
where pipeline = 'geo'
union
-- A rerun has replaced these runs' splits, so only the date links them to their designs.
select market, design_id, extraction_id
from geoab.geo_designs
join geoab.withdrawals using (market, as_of)
where pipeline = 'geo' and extraction_id not in (select extraction_id from geoab.runs)
