"""What a run has counted besides the optimizer. A change of the optimizer's settings keeps it."""

import datetime as dt
from dataclasses import dataclass, field

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import Connection, text

from geoab_tasks.site.arrays import Floats
from geoab_tasks.site.bandit.holdout import COUNT_COLUMNS, REVENUE_COLUMNS
from geoab_tasks.site.storage.checkpoints import UNIX_EPOCH, Checkpoint
from geoab_tasks.site.traffic.exclusions import Exclusion
from geoab_tasks.site.traffic.monitor import BUCKET_COUNT, TrafficMonitor

TOTAL_COLUMNS = [*COUNT_COLUMNS, *REVENUE_COLUMNS]
_TRAFFIC_QUERY = text(
    "select traffic from geoab.site_checkpoints where market = :market and as_of = :as_of"
)


@dataclass(frozen=True)
class TrafficState:
    """The column `traffic` of geoab.site_checkpoints."""

    # Visits before this time are in geoab.site_days. A retrained optimizer may be behind it.
    counted_until: dt.datetime = UNIX_EPOCH
    mapped_until: dt.datetime = UNIX_EPOCH  # Visitors before this time are in the map.
    monitor: TrafficMonitor | None = None
    exclusions: tuple[Exclusion, ...] = ()
    # TOTAL_COLUMNS by visitor bucket, for the variance of the lift.
    bucket_totals: Floats = field(
        default_factory=lambda: np.zeros((BUCKET_COUNT, len(TOTAL_COLUMNS)))
    )
    recent_amounts: tuple[float, ...] = ()

    def to_json(self) -> str:
        return _ADAPTER.dump_json(self).decode()


_ADAPTER = TypeAdapter(TrafficState)


def read_traffic_state(connection: Connection, market: str, checkpoint: Checkpoint) -> TrafficState:
    """Return the state stored with `checkpoint`. If there is none, its `monitor` is None."""
    stored = connection.scalar(_TRAFFIC_QUERY, {"market": market, "as_of": checkpoint.as_of})
    if stored is None:
        return TrafficState(checkpoint.counted_until, checkpoint.seen_until)
    return _ADAPTER.validate_json(stored)
