-- Copies the model, because a rerun of that date replaces its row in segment_models.
insert into geoab.segment_references (market, as_of, signature, model, reason)
select market, as_of, signature, model, :reason
from geoab.segment_models
where market = :market and as_of = :as_of
