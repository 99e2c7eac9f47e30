"""Drops and recreates the indexes of a `source` table within the transaction of a load."""

from psycopg2 import errors
from sqlalchemy import Connection

from geoab_tasks.savepoints import open_savepoint
from geoab_tasks.warehouse.copy import open_cursor
from geoab_tasks.warehouse.statements import load_sql


def drop_indexes(connection: Connection, table: str) -> list[str]:
    """Lock source.`table`, drop its indexes, and return the statements that recreate them.

    Changes nothing and returns no statements if another transaction uses the table, the role does
    not own it, or a user's foreign key or view depends on its primary key.
    """
    cursor = open_cursor(connection)
    try:
        with open_savepoint(connection):
            # Without NOWAIT, two loads that have both read the table would deadlock.
            cursor.execute(f"lock table source.{table} in access exclusive mode nowait")
            query = load_sql("loading/select_indexes")
            indexes = connection.execute(query, {"table": f"source.{table}"}).all()
            for index in indexes:
                cursor.execute(index.drop_statement)
    except (
        errors.LockNotAvailable,
        errors.InsufficientPrivilege,
        errors.DependentObjectsStillExist,
    ):
        return []
    return [index.create_statement for index in indexes]


def create_indexes(connection: Connection, statements: list[str]) -> None:
    cursor = open_cursor(connection)
    for statement in statements:
        cursor.execute(statement)
