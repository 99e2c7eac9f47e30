-- Inserts each candidate visit, unless its visitor has an active visit or was erased.
-- Returns the timestamp of the inserted visits, and a JSON object that maps each other user id to
-- its active visit, or to null if it was erased. Timestamps are Unix time in microseconds.
{% from "site/user_visits.sql" import select_user_visits %}
{% include "site/acquire_lock.sql" %}

set local synchronous_commit = on;

with clock as materialized (
    select clock_timestamp() as now
), candidates as materialized (
    -- The hash matches warehouse/erasure.py. Without an erasure key, no visit is recorded.
    select
        candidate.*,
        latest.visit as active_visit,
        not exists (select from geoab.erasure_keys) or exists (
            select
            from json_array_elements_text(event -> 'spellings') as spelling
            cross join geoab.erasure_keys
            cross join lateral (
                select from geoab.erased_users
                where market in (:market, '*')
                    and user_hash = sha256(secret || sha256(convert_to(spelling, 'UTF8')))
                offset 0  -- Forces an index lookup regardless of the row estimates.
            ) as erased
        ) as is_erased
    from json_array_elements(:events) as event
    cross join json_populate_record(cast(null as geoab.site_visits), event) as candidate
    cross join clock
    left join lateral (
        select json_build_array(
            cast(extract(epoch from visited_at) * 1000000 as bigint), is_holdout, variant_id, page,
            failed_slots
        ) as visit
        from ({{ select_user_visits("candidate") }}) as user_visits
        where market = :market and visited_at > clock.now - make_interval(days => :sticky_days)
        order by visited_at desc
        limit 1
    ) as latest on true
), inserted as (
    insert into geoab.site_visits (
        market, user_id, visited_at, features, is_holdout, holdout_share, cluster_id,
        variant_id, page, probability, policy_as_of, layout_version
    )
    select
        :market, user_id, clock.now, features, is_holdout, holdout_share, cluster_id,
        variant_id, page, probability, policy_as_of, layout_version
    from candidates, clock
    where active_visit is null and not is_erased
)
select
    (select cast(extract(epoch from now) * 1000000 as bigint) from clock),
    coalesce(json_object_agg(user_id, active_visit), '{}')
from candidates
where active_visit is not null or is_erased
