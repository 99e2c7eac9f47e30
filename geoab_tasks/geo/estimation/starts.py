"""Validates the `starts` of a staggered roll-out."""

import datetime as dt
from collections.abc import Mapping

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.arrays import Mask
from geoab_tasks.geo.data.panel import parse_date
from geoab_tasks.geo.data.periods import require_period_start
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.waves import Rollout


def parse_starts(starts: Mapping[str, dt.date]) -> dict[str, dt.date]:
    """Convert the ids to text and the values to dates, or raise DataError."""
    if not hasattr(starts, "items"):
        raise DataError("starts must map each test location's id to its first day.")
    return {str(key): parse_date(day, f"starts[{key!r}]") for key, day in starts.items()}


def build_rollout(
    timeline: Timeline, split: Split, is_test: Mask, starts: Mapping[str, dt.date]
) -> Rollout:
    """Raise DataError for an invalid id or date, or if no location of `is_test` has started."""
    if unknown_ids := set(starts).difference(split.test_locations):
        raise DataError(
            f"starts may only have test locations of the split, but has {format_list(unknown_ids)}."
        )
    start = timeline.to_date(timeline.start_row)
    for location_id, day in starts.items():
        name = f"starts[{location_id!r}]"
        if day < start:
            raise DataError(f"{name}={day} is before start={start}, which must be the earliest.")
        require_period_start(day, name, start, timeline.period_days)
    rollout = Rollout.from_starts(timeline, is_test, starts)
    if not rollout.has_started.any():
        raise DataError(
            f"No test location has started by end={timeline.to_last_date(timeline.window_rows[-1])}"
            f"; the first starts on {timeline.to_date(timeline.start_row + rollout.first_offset)}."
        )
    return rollout
