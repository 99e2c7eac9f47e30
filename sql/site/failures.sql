-- The visits, failures and most frequent reason of each value that has failed.
{% set until = "coalesce(cast(:until as timestamptz), now())" %}
with newest_visits as materialized (
    select page, failed_slots, layout_version
    from geoab.site_visits
    where market = :market and not is_holdout
        and visited_at >= {{ until }} - interval '24 hours' and visited_at < {{ until }}
    order by visited_at desc
    limit :max_visits
)
select
    choice.key as slot,
    choice.value,
    count(*) as visit_count,
    count(failed_slots ->> choice.key) as failure_count,
    mode() within group (order by failed_slots ->> choice.key) as reason,
    count(*) filter (
        where failed_slots ->> choice.key in ('image_not_loaded', 'wrong_child_count')
    ) as own_failure_count
from newest_visits, json_each_text(page) as choice
where exists (select from newest_visits where failed_slots is not null)
    and layout_version = (
        select max(version) from geoab.site_layouts where market = :market and saved_at < {{ until }}
    )
group by choice.key, choice.value
having count(failed_slots ->> choice.key) > 0
order by choice.key, choice.value
