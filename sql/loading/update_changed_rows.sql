-- Updates the stored rows that differ. Columns that the file lacks keep their values.
update source.{{ table }} as stored
set {% for name in columns %}{{ name }} = incoming.{{ name }}{{ ", " if not loop.last }}{% endfor %}
from pg_temp.incoming
where stored.market = :market
{%- for name in key %}
  and stored.{{ name }} = incoming.{{ name }}
{%- endfor %}
  and (stored.{{ columns | join(", stored.") }})
      is distinct from (incoming.{{ columns | join(", incoming.") }})
