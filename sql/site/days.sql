-- A published run's daily totals.
select
    date, holdout_share, visits, conversions, holdout_visits, holdout_conversions,
    coalesce(revenue, 0) as revenue, coalesce(holdout_revenue, 0) as holdout_revenue
from geoab.site_days
where market = :market and as_of = :as_of
