"""Replaces a run's partition in all its tables, and writes the ledger, in one transaction."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version

import pandas as pd
import sqlalchemy as sa

from geoab_tasks.errors import OutdatedRunError
from geoab_tasks.runs.run import Run
from geoab_tasks.warehouse.copy import write_frame
from geoab_tasks.warehouse.erasure import read_erased_users
from geoab_tasks.warehouse.statements import acquire_lock, load_sql

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Partition:
    """Writes the rows of one pipeline, market and `as_of`, and adds the last two as columns."""

    run: Run
    connection: sa.Connection
    row_counts: dict[str, int] = field(default_factory=dict)

    def replace(self, table: str, rows: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
        """Replace the partition's rows in geoab.TABLE. `rows` may be an iterable of parts."""
        keys, erased_users = self._keys, read_erased_users(self.connection, self.run.market.name)
        target = sa.table(table, *map(sa.column, keys), schema="geoab")
        self.connection.execute(target.delete().filter_by(**keys))
        self.row_counts[table] = 0
        for part in map(
            erased_users.filter_rows, [rows] if isinstance(rows, pd.DataFrame) else rows
        ):
            write_frame(self.connection, "geoab", table, part.assign(**keys))
            self.row_counts[table] += len(part)

    def add_once(self, table: str, rows: pd.DataFrame) -> None:
        """Insert write-once rows into geoab.TABLE. A row whose key already exists is skipped."""
        rows = rows.assign(**self._keys)
        self.connection.execute(load_sql("publish/create_incoming", table=table))
        write_frame(self.connection, "pg_temp", "incoming", rows)
        self.connection.execute(load_sql("publish/add_once", table=table))
        self.row_counts[table] = len(rows)

    @property
    def _keys(self) -> dict[str, object]:
        return {"market": self.run.market.name, "as_of": self.run.window.as_of}


def require_validation(run: Run) -> None:
    if not run.read_extraction().is_valid:
        raise OutdatedRunError(
            f"Extraction {run.extraction_id} has not passed validation. Clear `validate` with "
            "its downstream tasks."
        )


@contextmanager
def open_partition(run: Run) -> Iterator[Partition]:
    """Yield the run's partition, and commit it atomically with the ledger and diagnostics.

    A lock serializes the publishers of a pipeline and market. If a newer extraction of the same
    `as_of` is published, the block's writes are rolled back. Raises OutdatedRunError if the
    extraction is not validated or was withdrawn.
    """
    assert run.pipeline != "plan", "a plan never enters the ledger"
    require_validation(run)
    keys = run.keys | {"intraday": run.window.intraday}
    with run.store.connect() as connection:
        acquire_lock(connection, run.pipeline, run.market.name)
        withdrawal_query = sa.text(
            "select 1 from geoab.withdrawals where extraction_id = :extraction_id"
        )
        if connection.scalar(withdrawal_query, keys):
            raise OutdatedRunError(
                f"Extraction {run.extraction_id} was withdrawn. To publish this date again, clear "
                "`extract` with its downstream tasks."
            )
        published_id = connection.scalar(load_sql("publish/clear_ledger"), keys)
        partition = Partition(run, connection)
        yield partition
        if published_id is not None and published_id > run.extraction_id:
            log.warning("Not publishing: extraction %s of this as_of is newer.", published_id)
            connection.rollback()
            return
        ledger_values = {
            "row_counts": json.dumps(partition.row_counts),
            "code_version": version("geoab"),
        }
        connection.execute(load_sql("publish/write_ledger"), keys | ledger_values)
        connection.execute(load_sql("publish/write_diagnostics"), keys)
        connection.commit()
