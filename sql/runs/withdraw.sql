insert into geoab.withdrawals (
    extraction_id, pipeline, market, as_of, cutoff, author, reason, withdrawn_at
)
-- Not now(): the transaction may have waited for a publisher's lock.
select extraction_id, pipeline, market, as_of, cutoff, :author, :reason, clock_timestamp()
from geoab.active_runs
where pipeline = :pipeline and market = :market and as_of = :as_of
    and (cutoff = :cutoff or not :intraday)
    and extraction_id = coalesce(:extraction_id, extraction_id)
