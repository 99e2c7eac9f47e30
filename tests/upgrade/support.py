"""Builds a results store of geoab 0.1.0. release_0_1_0/README.md describes its content."""

import lzma
import subprocess
from collections import Counter
from pathlib import Path

from sqlalchemy import text

from geoab_tasks.warehouse.backup import list_store_tables
from geoab_tasks.warehouse.embedded import find_program
from geoab_tasks.warehouse.migrate import migrate

FIXTURE_DIRECTORY = Path(__file__).parent / "release_0_1_0"
RELEASED_REVISION = "0006"


def run_program(name, store, *options, stdin=None):
    """Run a Postgres client program on the store, and return its output."""
    url = store.url
    target = [f"--host={url.query['host']}", f"--username={url.username}", "-d", url.database]
    return subprocess.check_output([find_program(name), *target, *options], input=stdin)


def fill_released_store(store):
    """Create the release's schema and rows in an empty database."""
    migrate(store, RELEASED_REVISION)
    rows = lzma.decompress((FIXTURE_DIRECTORY / "rows.sql.xz").read_bytes())
    script = b"delete from geoab.site_secret;\n" + rows
    run_program("psql", store, "--no-psqlrc", "--set=ON_ERROR_STOP=1", stdin=script)


def list_columns(store):
    with store.connect() as connection:
        return {table.name: list(table.column_types) for table in list_store_tables(connection)}


def read_rows(store, columns_by_table=None):
    """Return, by table, the multiset of row digests over the given columns (default: all)."""
    with store.connect() as connection:
        return {
            table: Counter(
                connection.scalars(text(f"select md5(({', '.join(columns)})::text) from {table}"))
            )
            for table, columns in (columns_by_table or list_columns(store)).items()
        }
