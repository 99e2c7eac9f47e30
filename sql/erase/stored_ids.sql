select distinct user_id
from (select market, coalesce({{ id_columns | join(", ") }}) as user_id from {{ table }}) as stored
where (:everywhere or market = :market) and user_id ~ :pattern
