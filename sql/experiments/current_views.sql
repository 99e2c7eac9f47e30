-- Each experiment's newest `as_of`, not the last written: a backfill displaces nothing.
create view geoab.current_experiment_readouts as
select distinct on (market, experiment) *
from geoab.experiment_readouts
where (market, experiment) not in (
    select market, experiment from geoab.experiment_stops where is_cancelled
)
order by market, experiment, as_of desc;

{% for table in ["experiment_revisions"] + of_a_revision %}
create view geoab.current_{{ table }} as
select *
from geoab.{{ table }}
where (market, experiment, revision) in (
    select market, experiment, revision from geoab.current_experiment_readouts
);
{% endfor %}
