"""Finds the days that a market's bookings lack. Days count from `as_of`, which is day 0."""

import numpy as np
import pandas as pd

from geoab_tasks.segments.value.history import YEAR_DAYS

_MIN_MISSING_DAYS, _MIN_MISSING_ROWS = 14, 30
_CONTEXT_DAYS = 28  # on each side of a gap; at least half of them must have bookings
_MAX_ISOLATED_SHARE, _MIN_ISOLATION_DAYS = 0.01, 92


def find_first_day(row_counts: pd.Series) -> int:
    """Return the first day with a booking, but for a few isolated ones long before the others.

    `row_counts` is indexed by the days that have bookings, in order.
    """
    is_early = row_counts.cumsum().to_numpy()[:-1] <= _MAX_ISOLATED_SHARE * row_counts.sum()
    gap_indices = np.flatnonzero(is_early & (np.diff(row_counts.index) >= _MIN_ISOLATION_DAYS))
    return int(row_counts.index[gap_indices.max(initial=-1) + 1])


def find_missing_periods(row_counts: pd.Series) -> tuple[tuple[int, int], ...]:
    """Return [start, stop) of each long gap in otherwise steady bookings.

    A gap that recurs a year earlier or later is a seasonal closure, and is not returned.
    """
    days = row_counts.index.to_numpy()
    indices = np.flatnonzero(np.diff(days) > _MIN_MISSING_DAYS)
    gaps = [(int(days[index]) + 1, int(days[index + 1])) for index in indices]

    def is_missing(start: int, stop: int) -> bool:
        sides = (
            (max(start - _CONTEXT_DAYS, days[0]), start),
            (stop, min(stop + _CONTEXT_DAYS, days[-1] + 1)),
        )
        day_count = sum(end - begin for begin, end in sides)
        context = pd.concat(row_counts.loc[begin : end - 1] for begin, end in sides)
        recurs = any(
            begin <= (start + stop) / 2 + shift < end
            for begin, end in gaps
            for shift in (-YEAR_DAYS, YEAR_DAYS)
        )
        expected_rows = context.sum() / day_count * (stop - start)
        return len(context) >= day_count / 2 and expected_rows >= _MIN_MISSING_ROWS and not recurs

    return tuple(gap for gap in gaps if is_missing(*gap))
