select *
from geoab.current_site_results
where market = :market
