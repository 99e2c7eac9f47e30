select experiment, lift, verdict, is_final
from geoab.current_experiment_results
join geoab.experiments using (market, experiment, metric)
where market = :market and cell = 0
