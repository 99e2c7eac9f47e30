-- The locations of the current blocking diagnostics with a key, which is CODE:FROM:TO.
select distinct unnest(location_ids) as location_id, start_date as start, end_date as end
from geoab.current_diagnostics
where market = :market and experiment = :name and severity = 'blocking'
    and concat_ws(':', code, to_char(start_date, 'YYYY-MM-DD'), to_char(end_date, 'YYYY-MM-DD')) = :key
order by location_id
