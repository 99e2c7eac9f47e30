-- Daily runs are matched by date, because their cutoff changes with the market's time zone.
with replaced as (
    select extraction_id
    from geoab.runs
    where pipeline = :pipeline and market = :market and as_of = :as_of
        and (cutoff = :cutoff or not :intraday)
), cleared as (
    -- A retry of the same extraction keeps its row, and therefore its report.
    delete from geoab.runs
    where extraction_id in (select extraction_id from replaced) and extraction_id <> :extraction_id
)
select max(extraction_id) from replaced
