insert into geoab.erased_users (market, key_id, user_hash)
select :market, cast(:key_id as uuid), unnest(cast(:hashes as bytea[]))
on conflict do nothing
