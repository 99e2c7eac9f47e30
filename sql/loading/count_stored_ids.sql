-- Counts the incoming ids that are already stored.
select count(*)
from source.{{ table }} as stored
join pg_temp.incoming using ({{ id }})
where stored.market = :market
