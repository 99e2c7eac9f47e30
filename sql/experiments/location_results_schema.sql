create trigger write_once
before update or truncate or delete on geoab.experiment_location_results
for each statement execute function geoab.refuse_change();

create trigger written_whole
after insert on geoab.experiment_location_results referencing new table as added
for each statement execute function geoab.refuse_adding_to_experiment_revisions();

-- A view's `*` is expanded when it is created, so that of the results lacks the new columns.
{% for table in ["experiment_results", "experiment_location_results"] %}
create or replace view geoab.current_{{ table }} as
select *
from geoab.{{ table }}
where (market, experiment, revision) in (
    select market, experiment, revision from geoab.current_experiment_readouts
);
{% endfor %}

-- Each earlier experiment has one start.
alter table geoab.experiment_locations disable trigger write_once;
update geoab.experiment_locations as locations
set start_date = experiments.start_date
from geoab.experiments
where (experiments.market, experiments.experiment) = (locations.market, locations.experiment)
    and arm = 'test';
alter table geoab.experiment_locations enable trigger write_once;
