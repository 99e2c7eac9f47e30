-- Replaces the failed slots of visits. Returns a JSON object that maps the token of each visit that
-- can still convert to its failed slots. A visit older than :failure_minutes can only lose one:
-- its visitor may have seen the value in another browser.
{% include "site/acquire_lock.sql" %}

set local synchronous_commit = on;

with matched_visits as materialized (
    select token, row_ctid, (
        select jsonb_object_agg(failure.key, failure.value)
        from json_each_text(event.failed_slots) as failure
        where not is_holdout and page -> failure.key is not null and (
            visited_at > now() - make_interval(mins => :failure_minutes)
            or visit.failed_slots -> failure.key is not null
        )
    ) as failed_slots
    from json_to_recordset(:events)
        as event (token text, user_id text, started_at bigint, failed_slots json)
    {% include "site/token_visits.sql" %}
), updated as (
    update geoab.site_visits
    set failed_slots = matched_visits.failed_slots
    from matched_visits
    where ctid = any(array(select row_ctid from matched_visits)) and ctid = row_ctid
)
select coalesce(json_object_agg(token, coalesce(failed_slots, '{}')), '{}')
from matched_visits
