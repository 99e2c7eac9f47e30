create trigger write_once
before update or truncate or delete on geoab.segment_allocations
for each statement execute function geoab.refuse_change();

-- Earlier releases could give one id to several segments. It keeps its meaning in the first active
-- reference that has it, or else in the newest run. An id that no stored model has is only reserved.
with models as (
    select market, as_of, signature, model, 1 as priority, reference_id
    from geoab.active_segment_references
    union all
    select market, as_of, signature, model, 2, null from geoab.active_segment_models
    union all
    select market, as_of, signature, model, 3, null from geoab.segment_models
    union all
    select market, as_of, signature, model, 4, reference_id from geoab.segment_references
), definitions as (
    select distinct on (market, segment_id) market, segment_id, as_of, signature, model
    from models, jsonb_to_recordset(model -> 'segments') as segments (segment_id int)
    order by market, segment_id, priority, reference_id, as_of desc
), allocated_ids as (
    select market, generate_series(1, max(last_id)) as segment_id
    from (
        select market, cast(model ->> 'last_id' as int) as last_id from models
        union all
        select market, segment_id from geoab.experiment_segments
    ) as last_ids
    group by market
)
insert into geoab.segment_allocations (market, segment_id, as_of, signature, model)
select market, segment_id, as_of, signature, model
from allocated_ids
full join definitions using (market, segment_id)
