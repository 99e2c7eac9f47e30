select cast(key_id as text), array_agg(user_hash)
from geoab.erased_users
where market in (:market, :all)
group by key_id
