insert into geoab.experiment_segments (market, experiment, segment_id, name)
select market, :experiment, segment_id, name
from geoab.segments
where market = :market and as_of = :segments_as_of;

insert into geoab.experiment_members (market, experiment, user_id, segment_id)
select market, :experiment, user_id, segment_id
from geoab.segment_assignments
where market = :market and as_of = :segments_as_of
union all
-- Lapsed customers and the like have no segment, but they are not new either.
select market, :experiment, user_id, :unsegmented
from geoab.segment_exclusions
where market = :market and as_of = :segments_as_of
