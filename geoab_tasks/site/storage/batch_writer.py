"""Group commit: writes concurrent events in one transaction, and acknowledges them after it."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, Engine

from geoab_tasks.errors import GeoabError
from geoab_tasks.warehouse.statements import load_sql

Event = dict[str, Any]
ResultRow = Sequence[Any]
log = logging.getLogger(__name__)

MAX_PENDING_EVENTS = 5_000


class StoreUnavailableError(GeoabError):
    """The event may not have been stored. Retrying is safe."""


class BatchWriter:
    """Events that arrive during a commit form the next batch, so no timer delays a single event.

    The statement `sql_name` must be idempotent. It takes `parameters` and the batch as the JSON
    array `:events`, and returns one row for the whole batch.
    """

    def __init__(self, store: Engine, sql_name: str, parameters: dict[str, Any]) -> None:
        # With autocommit a batch is one round trip, so a stalled server never holds the lock.
        self._store = store.execution_options(isolation_level="AUTOCOMMIT")
        self._statement, self._parameters = load_sql(sql_name), parameters
        self._connection: Connection | None = None
        self._pending_events: dict[str, Event] = {}
        self._pending_futures: list[asyncio.Future[ResultRow]] = []
        self._flush_task: asyncio.Task[None] | None = None

    async def write_event(self, key: str, event: Event) -> tuple[Event, ResultRow]:
        """Wait for the commit. Return the batch's first event with this `key`, and the result row.

        Raise StoreUnavailableError if the queue is full or the write fails.
        """
        if len(self._pending_futures) >= MAX_PENDING_EVENTS:
            raise StoreUnavailableError(
                f"The write queue is full: {MAX_PENDING_EVENTS:,} events are pending."
            )
        event = self._pending_events.setdefault(key, event)
        future: asyncio.Future[ResultRow] = asyncio.get_running_loop().create_future()
        self._pending_futures.append(future)
        if self._flush_task is None:
            self._flush_task = asyncio.create_task(self._flush_batches())
        return event, await future

    def close(self) -> None:
        """Close the connection. The next batch opens a new one."""
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    async def _flush_batches(self) -> None:
        while self._pending_futures:
            events, futures = list(self._pending_events.values()), self._pending_futures
            self._pending_events, self._pending_futures = {}, []
            try:
                row = await asyncio.to_thread(self._commit_batch, events)
            except Exception as error:
                # Log only the type, because the database's message may contain a user id.
                log.error("%d events were not stored: %s", len(events), type(error).__name__)
                for future in futures:
                    if not future.cancelled():
                        future.set_exception(StoreUnavailableError("The database is unavailable."))
            else:
                for future in futures:
                    if not future.cancelled():
                        future.set_result(row)
        self._flush_task = None

    def _commit_batch(self, events: list[Event]) -> ResultRow:
        parameters = self._parameters | {"events": to_json(events).decode()}
        was_connected = self._connection is not None
        try:
            self._connection = self._connection or self._store.connect()
            return tuple(self._connection.execute(self._statement, parameters).one())
        except Exception:
            self.close()
            if not was_connected:
                raise
        # The idle connection may have been dropped, so retry once on a new one.
        return self._commit_batch(events)
