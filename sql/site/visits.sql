-- The visits in [:start, :end), and the earlier ones that have converted since the previous run.
-- An hour with many late conversions is read whole, so that it can be tested for a burst.
-- No user id is returned: a visitor is represented by a hash bucket.
with late as materialized (
    select *
    from geoab.site_visits
    where market = :market and converted_at >= :previous_seen_until and converted_at < :seen_until
        and visited_at < :previous_counted_until
), hours as materialized (
    select date_trunc('hour', visited_at, 'UTC') as hour
    from late
    group by 1
    having count(*) >= :min_late_burst
), visits as (
    select * from geoab.site_visits
    where market = :market and visited_at >= :start and visited_at < :end
    union all
    select site_visits.*
    from hours
    join geoab.site_visits
        on market = :market and visited_at >= hour and visited_at < hour + interval '1 hour'
    where visited_at < :start or visited_at >= :end
    union all
    select * from late
    where (visited_at < :start or visited_at >= :end)
        and date_trunc('hour', visited_at, 'UTC') not in (select hour from hours)
)
select
    visited_at,
    cast(hashtextextended(user_id, 0) & (:bucket_count - 1) as integer) as bucket,
    features,
    page,
    failed_slots,
    layout_version,
    is_holdout,
    holdout_share,
    probability,
    coalesce(converted_at < :seen_until, false) as converted,
    coalesce(converted_at < :previous_seen_until, false) as was_converted,
    case when converted_at < :seen_until then amount end as amount
from visits
order by visited_at, user_id
