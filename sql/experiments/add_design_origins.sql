insert into geoab.geo_design_origins (market, design_id, extraction_id, start_date)
select :market, unnest(cast(:design_ids as text[])), :extraction_id, :start
on conflict do nothing
