create trigger write_once
before update or truncate or delete on geoab.withdrawals
for each statement execute function geoab.refuse_change();

-- A rerun replaces the ledger row with a new extraction, so its date is active again.
create view geoab.withdrawn_runs as
select * from geoab.runs where extraction_id in (select extraction_id from geoab.withdrawals);

create view geoab.active_runs as
select * from geoab.runs where extraction_id not in (select extraction_id from geoab.withdrawals);

create or replace view geoab.current_runs as
select distinct on (pipeline, market) *
from geoab.active_runs
order by pipeline, market, cutoff desc;

create view geoab.active_experiment_readouts as
select *
from geoab.experiment_readouts
where (market, as_of) not in (
    select market, as_of from geoab.withdrawn_runs where pipeline = 'readout'
);

create or replace view geoab.current_experiment_readouts as
select distinct on (market, experiment) *
from geoab.active_experiment_readouts
where (market, experiment) not in (
    select market, experiment from geoab.experiment_stops where is_cancelled
)
order by market, experiment, as_of desc;

create view geoab.active_segment_models as
select *
from geoab.segment_models
where (market, as_of) not in (
    select market, as_of from geoab.withdrawn_runs where pipeline = 'segments'
);

-- A reference is a copy that outlives a rerun of its date, so it is matched by time.
create view geoab.active_segment_references as
select *
from geoab.segment_references as pinned
where not exists (
    select from geoab.withdrawals
    where pipeline = 'segments' and (market, as_of) = (pinned.market, pinned.as_of)
        and withdrawn_at >= pinned.pinned_at
)
