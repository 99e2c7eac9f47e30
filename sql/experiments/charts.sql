select charts
from geoab.experiment_charts
where (market, experiment, revision) = (:market, :experiment, :revision)
