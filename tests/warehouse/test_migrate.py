from concurrent.futures import ThreadPoolExecutor

import pytest

from geoab_tasks.errors import ConfigError
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.migrate import migrate
from tests.support import execute_sql, run_query


def test_concurrent_migrations_succeed(server):
    store = create_postgres_engine(get_embedded_url(server, "raced"))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(migrate, [store] * 3))
    assert run_query(store, "select * from geoab.current_runs").empty


def test_store_from_newer_release_is_rejected(store):
    execute_sql(store, "update geoab.schema_version set version_num = '9999'")
    with pytest.raises(ConfigError, match="revision 9999"):
        migrate(store)


def test_every_column_has_a_comment(store):
    uncommented_columns = run_query(
        store,
        """
        select table_name, column_name
        from information_schema.columns
        join information_schema.tables using (table_schema, table_name)
        where table_schema in ('geoab', 'source') and table_type = 'BASE TABLE'
            and table_name <> 'schema_version'
            and col_description(
                (table_schema || '.' || table_name)::regclass, ordinal_position
            ) is null
        """,
    )
    assert uncommented_columns.to_dict("records") == []
