create temporary table kept_erased_users on commit drop as table geoab.erased_users;

create temporary table kept_erasure_keys on commit drop as
select * from geoab.erasure_keys where key_id in (select key_id from geoab.erased_users)
