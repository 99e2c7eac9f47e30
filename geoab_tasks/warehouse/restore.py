"""Restores a backup atomically, in one transaction."""

import time

from psycopg2.errors import DeadlockDetected, LockNotAvailable
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import OperationalError

from geoab_tasks.errors import DataError
from geoab_tasks.savepoints import open_savepoint
from geoab_tasks.warehouse.archives import Archive
from geoab_tasks.warehouse.backup import list_store_tables
from geoab_tasks.warehouse.copy import open_cursor
from geoab_tasks.warehouse.erasure import apply_erasures, read_erasure_keys
from geoab_tasks.warehouse.statements import acquire_lock, load_sql

_RETRY_SECONDS = 1


def restore_backup(store: Engine, archive: Archive, *, replace: bool = False) -> None:
    """Restore into a migrated store. Unless `replace` is set, it must hold no market's data.

    Erasures that the store recorded after the backup are applied to the restored rows. Raises
    DataError if the store has data and `replace` is false.
    """
    with store.begin() as connection:
        _lock_out_writers(connection)
        if not replace:
            _require_empty_store(connection)
        connection.execute(load_sql("backup/save_erasures"))
        archive.replace_rows(connection)
        markets = connection.scalars(load_sql("backup/merge_erasures")).all()
        read_erasure_keys(connection)  # Raises if one is missing.
        for market in markets:
            apply_erasures(connection, market)


def _lock_out_writers(connection: Connection) -> None:
    """Acquire all locks or none: a task that holds one may wait for another, in another session."""
    names = ", ".join(table.name for table in list_store_tables(connection))
    connection.execute(text("set local lock_timeout = '500ms'"))
    while True:
        try:
            with open_savepoint(connection):
                acquire_lock(connection, "erase")
                connection.execute(text(f"lock table {names} in exclusive mode"))
            break
        except OperationalError as error:
            if not isinstance(error.orig, LockNotAvailable | DeadlockDetected):
                raise
            time.sleep(_RETRY_SECONDS)
    connection.execute(text("set local lock_timeout to default"))


def _require_empty_store(connection: Connection) -> None:
    """Raise DataError if a market has rows. Secrets and erasures do not count."""
    cursor = open_cursor(connection)
    for table in list_store_tables(connection):
        if "market" in table.column_types and table.name != "geoab.erased_users":
            cursor.execute(f"select from {table.name} limit 1")
            if cursor.rowcount:
                raise DataError(
                    f"The results store has data, such as in {table.name}, so nothing was "
                    "restored. To delete that data and restore the backup, add --replace."
                )
