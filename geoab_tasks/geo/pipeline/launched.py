"""The rows of the results store that both a new design and a launch depend on."""

import datetime as dt
from collections.abc import Iterable

from pydantic import TypeAdapter
from sqlalchemy import Connection

from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.runs.publish import Partition
from geoab_tasks.warehouse.statements import load_sql

_EXPERIMENTS_ADAPTER = TypeAdapter(list[Experiment])


def read_experiments(connection: Connection, market: str) -> list[Experiment]:
    """Return every launched experiment of `market`, the latest start first."""
    rows = connection.execute(load_sql("experiments/launched"), {"market": market}).mappings()
    return _EXPERIMENTS_ADAPTER.validate_python([dict(row) for row in rows])


def find_segments_as_of(connection: Connection, market: str, day: dt.date) -> dt.date | None:
    """Return the `as_of` of the newest segments that were fitted on days before `day` alone."""
    query = load_sql("experiments/newest_segments")
    as_of: dt.date | None = connection.scalar(query, {"market": market, "day": day})
    return as_of


def add_design_origins(partition: Partition, design_ids: Iterable[str], start: dt.date) -> None:
    """Record that the partition's run or plan produced `design_ids`, for a test from `start`."""
    values = partition.run.keys | {"design_ids": list(design_ids), "start": start}
    partition.connection.execute(load_sql("experiments/add_design_origins"), values)
