-- The tables and views that belong to a market, each with its columns.
select cast(table_name as text) as name, array_agg(cast(column_name as text)) as columns
from information_schema.columns
where table_schema = 'geoab'
group by table_name
having bool_or(column_name = 'market') and not bool_or(data_type = 'bytea')
order by 1
