"""Reads and writes the state behind segment ids: the reference models and the allocated ids."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Engine, Row

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.runs.run import Run
from geoab_tasks.segments.modeling.model import SegmentModel
from geoab_tasks.segments.modeling.reference import Allocation, ReferenceState
from geoab_tasks.segments.pipeline.artifacts import REFERENCE_STATE
from geoab_tasks.warehouse.statements import acquire_lock, load_sql


def load_reference_state(connection: Connection, market: str, signature: str) -> ReferenceState:
    """Return the market's latest reference with this `signature`, if any, and its allocated ids."""
    keys = {"market": market, "signature": signature}
    # Read first: if another run publishes between the queries, `publish` finds this id outdated.
    next_segment_id = connection.scalar(load_sql("segments/max_segment_id"), keys) + 1
    reference_row = connection.execute(load_sql("segments/current_reference"), keys).one_or_none()
    if reference_row is None:
        return ReferenceState(next_segment_id=next_segment_id)
    reference = SegmentModel.from_json(reference_row.model)
    allocation_rows = connection.execute(
        load_sql("segments/list_allocations"),
        keys | {"reference_segment_ids": reference.segment_ids},
    )
    allocations = tuple(
        Allocation(SegmentModel.from_json(row.model), tuple(row.segment_ids))
        for row in allocation_rows
    )
    return ReferenceState(reference_row.reference_id, reference, next_segment_id, allocations)


def insert_allocations(
    connection: Connection, market: str, as_of: dt.date, segment_ids: list[int]
) -> None:
    """Record that the model of `as_of` defines `segment_ids`. The caller holds the publish lock."""
    values = {"market": market, "as_of": as_of, "segment_ids": segment_ids}
    connection.execute(load_sql("segments/insert_allocations"), values)


def insert_reference(connection: Connection, market: str, as_of: dt.date, reason: str) -> None:
    """Copy the model of `as_of` to the references. The caller holds the market's publish lock."""
    values = {"market": market, "as_of": as_of, "reason": reason}
    connection.execute(load_sql("segments/insert_reference"), values)


def pin_reference(store: Engine, market: str, as_of: dt.date) -> None:
    """Make the model of `as_of` the reference for later runs with the same signature.

    Raises:
        DataError: The market has no published run of that date, or the run is withdrawn.
    """
    with store.begin() as connection:
        acquire_lock(connection, "segments", market)
        dates = connection.scalars(load_sql("segments/published_dates"), {"market": market}).all()
        if as_of not in dates:
            raise DataError(
                f"{market} has no published segments run with as_of={as_of}. "
                f"Its latest runs: {format_list(dates, keep_order=True) or 'none'}."
            )
        insert_reference(connection, market, as_of, "pinned")


def list_references(store: Engine, market: str) -> Sequence[Row[Any]]:
    """Return as_of, k, signature and reason for each of the market's references, oldest first."""
    with store.connect() as connection:
        return connection.execute(load_sql("segments/list_references"), {"market": market}).all()


def write_reference_state(run: Run, state: ReferenceState) -> None:
    # The ledger entry comes first: a retry after the artifact is written would not repeat it.
    if state.model:
        ledger_entry = {"reference_id": state.reference_id, "as_of": state.model.as_of}
        run.record_input("segment_reference", ledger_entry)
    run.write_json(REFERENCE_STATE, state)
