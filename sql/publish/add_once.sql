insert into geoab.{{ table }}
select * from pg_temp.incoming
on conflict do nothing;

drop table pg_temp.incoming
