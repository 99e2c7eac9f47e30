"""What the routes of several packages read: the warehouse, an experiment and a design."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException
from sqlalchemy import Connection

from geoab_tasks.config import read_config
from geoab_tasks.experiments.designs import StoredDesign, read_design
from geoab_tasks.experiments.registry import NotFoundError, read_experiment
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.orchestration.connections import create_warehouse_engine
from geoab_tasks.warehouse.databases import Warehouse

# A message names its command or option in parentheses, so that it is complete without it.
_CLI_HINT = re.compile(r" \(`(?:geoab |--)[^`]*`\)")


def open_warehouse() -> Warehouse:
    return create_warehouse_engine(read_config())


def remove_cli_hints(error: Exception) -> str:
    return _CLI_HINT.sub("", str(error))


@contextmanager
def convert_not_found() -> Iterator[None]:
    """Respond with 404 if the block finds no such experiment or design."""
    try:
        yield
    except NotFoundError as error:
        raise HTTPException(404, remove_cli_hints(error)) from None


def require_experiment(connection: Connection, market: str, name: str) -> Experiment:
    with convert_not_found():
        return read_experiment(connection, market, name)


def require_design(connection: Connection, market: str, design_id: str) -> StoredDesign:
    with convert_not_found():
        return read_design(connection, market, design_id)
