select *
from geoab.{{ table }}
where market = :market {{ "and as_of = :as_of" if has_runs }}
