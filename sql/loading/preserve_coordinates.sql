-- Preserves the stored coordinates of locations that geocoding did not resolve.
update pg_temp.incoming
set {% for name in columns %}{{ name }} = coalesce(incoming.{{ name }}, stored.{{ name }}){{ ", " if not loop.last }}{% endfor %}
from source.locations as stored
where stored.market = :market and stored.location_id = incoming.location_id
