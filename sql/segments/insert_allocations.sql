-- Copies the model, because a rerun of that date replaces its row in segment_models.
insert into geoab.segment_allocations (market, segment_id, as_of, signature, model)
select market, unnest(:segment_ids), as_of, signature, model
from geoab.segment_models
where market = :market and as_of = :as_of
