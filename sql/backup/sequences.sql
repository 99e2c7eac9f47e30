select format('%I.%I', schemaname, sequencename) as name, coalesce(last_value, 0) as last_value
from pg_sequences
where schemaname = 'geoab'
