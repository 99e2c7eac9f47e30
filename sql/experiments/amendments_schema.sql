create trigger write_once
before update or truncate or delete on geoab.experiment_amendments
for each statement execute function geoab.refuse_change();

-- A view's `*` is expanded when it is created, so these lack the new columns.
{% for table in ["experiment_revisions", "experiment_results"] %}
create or replace view geoab.current_{{ table }} as
select *
from geoab.{{ table }}
where (market, experiment, revision) in (
    select market, experiment, revision from geoab.current_experiment_readouts
);
{% endfor %}
