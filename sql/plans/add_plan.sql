-- A rerun replaces its plan, and a repeated task only the scenarios. No row is written if a run of
-- the other DAG has this run_id.
delete from geoab.plan_scenarios where extraction_id = :extraction_id;

delete from geoab.plans
where market = :market and run_id = :run_id and kind = :kind and extraction_id <> :extraction_id;

insert into geoab.plans (
    extraction_id, market, run_id, kind, author, request, as_of, start_date, metric, alternative,
    period_days
)
values (
    :extraction_id, :market, :run_id, :kind, :author, :request, :as_of, :start_date, :metric,
    :alternative, :period_days
)
on conflict (market, run_id) do update set request = excluded.request
where plans.extraction_id = excluded.extraction_id
