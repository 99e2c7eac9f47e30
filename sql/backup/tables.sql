-- All tables in the database. The schema `source` may also contain other tools' tables, so geoab's
-- are identified by the comment that its migrations put on the `market` column.
select
    format('%I.%I', nspname, relname) as name,
    nspname = 'geoab' or (
        nspname = 'source'
        and bool_or(col_description(pg_class.oid, attnum) = 'The market''s name in geoab.toml')
    ) is true as is_in_store,
    json_object_agg(quote_ident(attname), format_type(atttypid, atttypmod) order by attnum)
        as column_types,
    array(
        select (pg_identify_object(cast('pg_class' as regclass), confrelid, 0)).identity
        from pg_constraint
        where contype = 'f' and conrelid = pg_class.oid and confrelid <> conrelid
    ) as parents
from pg_class
join pg_namespace on pg_namespace.oid = relnamespace
join pg_attribute on attrelid = pg_class.oid
where relkind = 'r' and nspname !~ '^pg_|^information_schema$'
    and (nspname, relname) <> ('geoab', 'schema_version')
    and attnum > 0 and not attisdropped and attgenerated = ''
group by pg_class.oid, nspname, relname
order by 1
