{# Joins each event to its token's visit, unless that is too old to convert. #}
{% from "site/user_visits.sql" import select_user_visits %}
cross join lateral ({{ select_user_visits("event") }}) as visit
where market = :market
    and extract(epoch from visited_at) * 1000000 = started_at
    and visited_at > now() - make_interval(days => :conversion_days)
