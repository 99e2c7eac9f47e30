"""Plans the placebo tests in a timeline's history, and the periods held out for them."""

from dataclasses import dataclass

import numpy as np

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.timeline import Timeline

MAX_PLACEBO_TESTS = 48
MAX_HOLDOUTS = 12
# Tests up to this length, and up to a fifth of the history, share their holdouts and their arms.
# Their errors are then of the same placebo tests, and so are smooth in the duration.
COMMON_WEEKS = 6
# Of history before a placebo test. With less, its baselines are noisier than the real test's.
MIN_LEAD_DAYS = 28


@dataclass(frozen=True)
class Holdout:
    """Rows on which tests are evaluated, and the rows that no model may be fitted on."""

    evaluated_rows: range
    held_out_rows: range

    def clip_origin(self, origin: int, row_count: int) -> int:
        """Return the nearest first row at which `row_count` rows fit in `evaluated_rows`."""
        return max(min(origin, self.evaluated_rows.stop - row_count), self.evaluated_rows.start)


def plan_holdouts(timeline: Timeline, row_count: int, wait_days: int = 0) -> list[Holdout]:
    """Group the weekly placebo tests into holdouts, each also hiding `wait_days` before it.

    Raises DataError if the history has no room for a placebo test.
    """
    row_count = limit_placebo_rows(timeline, row_count)
    if list_placebo_origins(timeline, common_rows := extend_to_common_rows(timeline, row_count)):
        row_count = common_rows
    wait_rows = timeline.to_row_count(min(wait_days, get_max_wait_days(timeline)))
    origins = list_placebo_origins(timeline, row_count)
    if not origins:
        raise DataError(
            f"daily has {timeline.history_days} of {timeline.start_row * timeline.period_days} "
            f"dates before start={timeline.to_date(timeline.start_row)}; a backtest needs half of "
            f"{row_count * timeline.period_days} consecutive days."
        )
    groups = np.array_split(origins, min(MAX_HOLDOUTS, len(origins)))
    spans = [range(group[0], group[-1] + row_count) for group in groups]
    return [Holdout(rows, range(rows.start - wait_rows, rows.stop)) for rows in spans]


def extend_to_common_rows(timeline: Timeline, row_count: int) -> int:
    """Return the length for which a test of `row_count` rows is searched and cross-validated."""
    return max(row_count, timeline.rows_per_week * min(COMMON_WEEKS, timeline.history_days // 35))


def get_max_wait_days(timeline: Timeline) -> int:
    return timeline.history_days // 4


def limit_placebo_rows(timeline: Timeline, row_count: int) -> int:
    """Cap `row_count` at a third of the history, in whole weeks."""
    return min(row_count, timeline.rows_per_week * max(timeline.history_days // 21, 1))


def list_placebo_origins(timeline: Timeline, row_count: int) -> list[int]:
    """Return the placebo tests' first rows, which fall on the real test's weekday."""
    lead_days = min(MIN_LEAD_DAYS, timeline.history_days // 3)
    origins = [
        origin
        for origin in range(0, timeline.start_row - row_count + 1, timeline.rows_per_week)
        if can_evaluate(timeline, range(origin, origin + row_count), origin, lead_days)
    ]
    return origins[-MAX_PLACEBO_TESTS:]


def can_evaluate(timeline: Timeline, rows: range, history_stop: int, lead_days: int = 7) -> bool:
    """Whether half of `rows`, and `lead_days` days before `history_stop`, are present."""
    present_days = np.count_nonzero(timeline.is_present[:history_stop]) * timeline.period_days
    if history_stop < 0 or present_days < lead_days:
        return False
    is_present = timeline.is_present[rows.start : rows.stop]
    return bool(0 < len(is_present) <= 2 * np.count_nonzero(is_present))
