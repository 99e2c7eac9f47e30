as_of not in (select cutoff from geoab.withdrawn_runs where pipeline = 'site' and market = :market)
