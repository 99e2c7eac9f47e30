-- Marks visits as converted, and stores the first amount of each. Returns a JSON object that maps
-- the token of each visit that can still convert to whether this is its first conversion.
-- started_at is Unix time in microseconds.
{% include "site/acquire_lock.sql" %}

set local synchronous_commit = on;

with matched_visits as materialized (
    select
        token, row_ctid, coalesce(visit.amount, event.amount) as amount,
        converted_at is null as is_first,
        visit.amount is null and event.amount is not null as adds_amount
    from json_to_recordset(:events)
        as event (token text, user_id text, started_at bigint, amount double precision)
    {% include "site/token_visits.sql" %}
), converted as (
    update geoab.site_visits
    set converted_at = coalesce(converted_at, clock_timestamp()), amount = matched_visits.amount
    from matched_visits
    where ctid = any(array(select row_ctid from matched_visits where is_first or adds_amount))
        and ctid = row_ctid
)
select coalesce(json_object_agg(token, is_first), '{}')
from matched_visits
