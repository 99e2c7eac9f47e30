delete from geoab.staging
using geoab.extractions
where staging.extraction_id = extractions.extraction_id
    and market = :market
    and started_at < now() - make_interval(days => :staging_days)
