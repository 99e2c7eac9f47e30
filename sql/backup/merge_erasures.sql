-- Returns the markets of the erasures that the backup lacked.
with added_keys as (
    insert into geoab.erasure_keys table pg_temp.kept_erasure_keys on conflict do nothing
), added_users as (
    insert into geoab.erased_users table pg_temp.kept_erased_users on conflict do nothing
    returning market
)
select distinct market from added_users
