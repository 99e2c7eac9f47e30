-- Preserves the stored values of the metrics or groupings that the file lacks.
update pg_temp.incoming
set {{ column }} = stored.{{ column }} || incoming.{{ column }}
from source.{{ table }} as stored
where stored.market = :market
{%- for name in key %}
  and stored.{{ name }} = incoming.{{ name }}
{%- endfor %}
  and stored.{{ column }} <> incoming.{{ column }}
