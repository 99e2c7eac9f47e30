select distinct as_of
from geoab.{{ table }}
where market = :market and (cast(:day as date) is null or cast(as_of as date) = :day)
order by as_of
