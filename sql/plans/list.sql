-- The market's plans, or the one with :run_id, each with the figures of its best scenario.
select
    run_id, kind, author, request, plans.as_of, start_date, metric, alternative, period_days,
    started_at, warnings, html is not null as has_report, duration_days, mde
from geoab.plans
join geoab.extractions using (extraction_id, market)
left join (select * from geoab.plan_scenarios where is_best) as best using (extraction_id, market)
where market = :market and run_id = coalesce(:run_id, run_id)
order by extraction_id desc
