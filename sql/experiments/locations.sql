select location_id, name, latitude, longitude, arm, cell,
{% if of_design %}
    cast(null as date) as start_date
from geoab.geo_design_locations
where market = :market and design_id = :name and arm <> 'excluded'
{% else %}
    start_date
from geoab.experiment_locations
where market = :market and experiment = :name
{% endif %}
order by arm desc, cell, location_id
