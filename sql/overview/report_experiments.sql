select experiment
from geoab.experiment_readouts
where market = :market and as_of = :as_of
order by experiment
