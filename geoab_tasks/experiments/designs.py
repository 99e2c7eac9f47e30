"""Reads a stored design, and proposes the first day of a test on it."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from geoab_tasks.config import Market
from geoab_tasks.experiments.registry import find_withdrawal_notice, require_design
from geoab_tasks.geo.data.split import Split, load_split
from geoab_tasks.geo.design.experiment import DAY, Experiment
from geoab_tasks.warehouse.statements import load_sql


@dataclass(frozen=True)
class StoredDesign:
    design_id: str
    split: Split
    method: str
    as_of: dt.date  # of the run or plan that first stored it
    start: dt.date | None  # for which it was last designed; None in the rows of earlier releases
    withdrawal_notice: str | None


def read_design(connection: Connection, market: str, design_id: str) -> StoredDesign:
    """Raise NotFoundError if `market` has no such design."""
    require_design(connection, market, design_id)
    keys = {"market": market, "design_id": design_id}
    split, method, as_of, start = connection.execute(load_sql("experiments/design"), keys).one()
    notice = find_withdrawal_notice(connection, market, design_id)
    return StoredDesign(design_id, load_split(split), method, as_of, start, notice)


def propose_start(
    design: StoredDesign,
    market: Market,
    experiments: Sequence[Experiment],
    *,
    today: dt.date,
    period_days: int,
) -> dt.date:
    """Return the designed start or, if it has passed or is reserved, the next possible one."""
    designed_start = design.start or max(market.geo.start or design.as_of, design.as_of)
    start = max(designed_start, min(today, market.latest_as_of.get("geo", today)))
    while True:
        start += (designed_start - start).days % period_days * DAY
        candidate = Experiment("", design.split, start)
        conflicts = [other for other in experiments if candidate.list_conflicting_locations(other)]
        if not conflicts:
            return start
        start = max(other.final_day for other in conflicts) + DAY
