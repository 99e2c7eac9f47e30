select user_id, segment_id
from geoab.experiment_members
where market = :market and experiment = :experiment
