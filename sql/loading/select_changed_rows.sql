-- Selects the stored rows that differ from the incoming row with the same key.
select stored.{{ columns | join(", stored.") }}
from source.{{ table }} as stored
join pg_temp.incoming using ({{ key | join(", ") }})
where stored.market = :market
  and (stored.{{ columns | join(", stored.") }})
      is distinct from (incoming.{{ columns | join(", incoming.") }})
order by {{ key | join(", ") }}
