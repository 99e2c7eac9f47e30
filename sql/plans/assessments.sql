-- Each time that a design was assessed: by a plan, a what-if run or a published geo run. The row of
-- the kind 'stored' has the figures that it was first stored with. The current run comes first.
with assessments as (
    select
        kind, run_id, run_id || ':' || position as scenario, extraction_id, position, author,
        as_of, start_date, metric, alternative, period_days, design_id, duration_days, budget,
        actual_share, test_count, mde, incremental_needed, spend_needed, power, break_even_chance,
        is_testable, reason, is_best, false as is_current
    from geoab.plan_scenarios
    join geoab.plans using (extraction_id, market)
    where market = :market
    union all
    select
        'run', null, null, runs.extraction_id, rank, null,
        runs.as_of, start_date, metric, alternative, 1, splits.design_id, duration_days, null,
        test_share, test_locations, mde, incremental_needed, budget_needed, null, null,
        is_testable, reason, rank = 1 and is_testable,
        runs.extraction_id in (select extraction_id from geoab.current_runs)
    from geoab.geo_splits as splits
    join geoab.active_runs as runs
        on (runs.pipeline, runs.market, runs.as_of) = ('geo', splits.market, splits.as_of)
    left join geoab.geo_design_origins as origins
        on (origins.extraction_id, origins.design_id) = (runs.extraction_id, splits.design_id)
    where splits.market = :market
    {% if selection == "designs" %}
    union all
    select
        'stored', null, null, null, 1, null,
        as_of, null, split ->> 'metric', coalesce(split ->> 'alternative', 'two-sided'), 1,
        design_id, cast(split ->> 'duration_days' as integer), null,
        null, null, mde, null, null, null, null,
        is_testable, reason, false, false
    from geoab.geo_designs
    where market = :market
    {% endif %}
)
select *
from assessments
where
    {% if selection == "designs" %}design_id = any(cast(:keys as text[]))
    {% elif selection == "scenarios" %}scenario = any(cast(:keys as text[]))
    {% elif selection == "plans" %}run_id = any(cast(:keys as text[]))
    {% else %}is_current
    {% endif %}
order by is_current desc, kind = 'stored', as_of desc, extraction_id desc, position
