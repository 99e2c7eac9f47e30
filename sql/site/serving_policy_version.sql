-- A cache key that changes whenever the layout or the published policy changes.
select
    (select max(version) from geoab.site_layouts where market = :market),
    (select extraction_id from geoab.current_runs where pipeline = 'site' and market = :market)
