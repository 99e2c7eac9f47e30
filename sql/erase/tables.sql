-- geoab's tables that have a user_id. The schema `source` may also contain other tools' tables.
select format('%I.%I', table_schema, table_name)
from information_schema.tables
join information_schema.columns using (table_schema, table_name)
where table_type = 'BASE TABLE'
    and column_name in ('user_id', 'market')
    and (table_schema = 'geoab' or (table_schema = 'source' and table_name = any(:inputs)))
group by table_schema, table_name
having count(*) = 2
order by 1
