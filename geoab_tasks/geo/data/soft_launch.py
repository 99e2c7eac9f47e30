"""Finds the sparse or empty period at the beginning of a history, before regular trading."""

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Ints, sum_spans
from geoab_tasks.geo.data.periods import count_rows

SOFT_LAUNCH_MESSAGE = (
    "These dates are sparse or empty and precede regular trading, as in a soft launch. "
    "They are left out of the history."
)
MIN_SOFT_LAUNCH_DAYS = 4  # a shorter period may be a long weekend
MIN_TRADING_WEEKS = 3
LEVEL_WEEKS = 13  # after a candidate row; their median is the level of regular trading
# Ratios to that level.
MAX_MEAN_RATIO = 0.25
MAX_SPARSE_RATIO = 0.2
MAX_DENSE_RATIO = 0.05  # above it, a period in which most locations sell is a low season
MAX_COVERAGE_RATIO = 0.5
MIN_REGULAR_RATIO = 0.5
MAX_REGULAR_WEEKS = 3  # after more weeks of regular trading, empty days are a gap in the data


def count_soft_launch_days(offset_days: Ints, values: Floats, period_days: int) -> int:
    """Return the days from the first row to the start of regular trading; 0 without a soft launch.

    `values` is (rows, locations), and `offset_days` holds those rows' dates, in ascending order.
    """
    rows, rows_per_week = (offset_days - offset_days[0]) // period_days, 7 // period_days
    totals, location_counts = np.zeros((2, rows[-1] + 1))
    totals[rows], location_counts[rows] = np.abs(values).sum(axis=1), (values != 0).sum(axis=1)
    candidates = range(
        count_rows(MIN_SOFT_LAUNCH_DAYS, period_days),
        len(totals) - MIN_TRADING_WEEKS * rows_per_week + 1,
    )
    for row in reversed(candidates):
        if _is_first_trading_row(totals, location_counts, row, rows_per_week):
            return row * period_days
    return 0


def _is_first_trading_row(
    totals: Floats, location_counts: Floats, row: int, rows_per_week: int
) -> bool:
    if totals[row - 1] >= min(totals[row], MAX_SPARSE_RATIO * totals[row:].max()):
        return False  # most rows, without computing a level

    def compute_level(values: Floats) -> float:
        weekly_sums = sum_spans(values[row:], rows_per_week)[::rows_per_week]
        return float(np.median(weekly_sums[:LEVEL_WEEKS])) / rows_per_week

    level, last_week = compute_level(totals), np.s_[max(row - rows_per_week, 0) : row]
    if not totals[row - 1] < MAX_SPARSE_RATIO * level <= totals[row]:
        return False
    coverage = location_counts[last_week].mean() / compute_level(location_counts)
    max_ratio = MAX_SPARSE_RATIO if coverage < MAX_COVERAGE_RATIO else MAX_DENSE_RATIO
    regular_row_count = (totals[:row] >= MIN_REGULAR_RATIO * level).sum()
    return bool(
        totals[last_week].mean() < max_ratio * level
        and totals[:row].mean() < MAX_MEAN_RATIO * level
        and regular_row_count <= MAX_REGULAR_WEEKS * rows_per_week
    )
