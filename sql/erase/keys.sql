-- All keys. `secret` is null for a key that an erasure references but this role cannot read.
select cast(key_id as text) as key_id, secret
from geoab.erasure_keys
full join (select distinct key_id from geoab.erased_users) as used using (key_id)
order by created_at, key_id
