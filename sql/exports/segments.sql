-- The customers of one run. Those who have a value but no segment come last, unless the filter
-- excludes them. Scores are cast to text through numeric, which never has an exponent.
select
    user_id,
    cast(assignments.segment_id as text) as segment_id,
    segments.name as segment,
    cast(:as_of as date) as as_of,
{%- for score in ("purchase_probability", "expected_bookings", "expected_revenue") %}
    cast(cast(scores.{{ score }} as numeric) as text) as {{ score }},
{%- endfor %}
    scores.value_tier,
    cast(scores.is_at_risk as text) as is_at_risk,
    cast(cast(scores.revenue_at_risk as numeric) as text) as revenue_at_risk
from (
    select * from geoab.segment_assignments where market = :market and as_of = :as_of
) as assignments
full join (
    select * from geoab.customer_values where market = :market and as_of = :as_of
) as scores using (user_id)
left join geoab.segments
    on (segments.market, segments.as_of, segments.segment_id)
        = (:market, :as_of, assignments.segment_id)
where true
{%- if filter.segments %}
    and coalesce(cast(assignments.segment_id as text), :no_segment) = any(:segments)
{%- endif %}
{%- if filter.tiers %}
    and scores.value_tier = any(:tiers)
{%- endif %}
{%- if filter.is_at_risk %}
    and scores.is_at_risk
{%- endif %}
order by
    assignments.segment_id,
    coalesce(scores.expected_revenue, scores.expected_bookings) desc nulls last,
    user_id
