-- One row per model that defines ids outside the reference, oldest first. Withdrawn runs count,
-- because other runs may have published their ids too.
select cast(model as text) as model, array_agg(segment_id order by segment_id) as segment_ids
from geoab.segment_allocations
where market = :market and signature = :signature and segment_id <> all(:reference_segment_ids)
group by segment_allocations.model
order by min(segment_id)
