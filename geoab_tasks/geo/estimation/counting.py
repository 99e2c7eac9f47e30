"""The counting noise of a timeline: the part of any error that the number of orders fixes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, divide_or_zero
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.estimator import EvaluationWindow

EVENT_SIZE_QUANTILE = 0.25  # of the locations' dispersions; the least dispersed are near Poisson
MIN_COUNT_DISPERSION = 0.5  # values that vary less than this, relative to Poisson, are not counts
VOLUME_WEEKS = 4


@lru_cache(maxsize=1)  # each noise model and backtest of a timeline needs it
def estimate_order_value(timeline: Timeline) -> float:
    """The metric per order, which is 1 for a count; 0 if the values vary too little for counts."""
    history, order_value = np.s_[: timeline.start_row], 1.0
    if timeline.order_counts is not None:
        order_count = timeline.order_counts[history].sum()
        order_value = float(divide_or_zero(timeline.values[history].sum(), order_count))
    is_count = estimate_event_size(timeline) > MIN_COUNT_DISPERSION * order_value > 0
    return order_value if is_count else 0.0


def compute_counting_variances(timeline: Timeline, windows: Sequence[EvaluationWindow]) -> Floats:
    """Lower bounds on the variance of each window's lift: that of a 2 x 2 table of Poisson counts.

    The table has each arm's whole history and its window. A window after the history is given the
    volume of the history's last VOLUME_WEEKS.
    """
    stop, sums = timeline.start_row, timeline.cumulative_history
    recent_rows = min(VOLUME_WEEKS * timeline.rows_per_week, stop)
    tables = []
    for window in windows:
        rows = window.rows if window.rows.stop <= stop else range(stop - recent_rows, stop)
        during = (sums[rows.stop] - sums[rows.start]) * len(window.rows) / len(rows)
        arms = np.column_stack([window.is_test, window.is_control])
        tables.append(np.array([sums[window.history_stop], during]) @ arms)
    order_value = np.asarray(estimate_order_value(timeline))
    return np.asarray(divide_or_zero(order_value, np.array(tables)).sum(axis=(1, 2)))


@lru_cache(maxsize=1)
def estimate_event_size(timeline: Timeline) -> float:
    """The variance-to-mean ratio of counting noise, from changes between consecutive weeks."""
    weeks = timeline.weekly_totals.clip(0)
    totals = weeks.sum(axis=1, keepdims=True)
    pairs = weeks[1:] + weeks[:-1]
    shares = divide_or_zero(totals[1:], totals[1:] + totals[:-1])
    squares = ((weeks[1:] - shares * pairs) ** 2).sum(axis=0)
    dispersions = divide_or_zero(squares, (shares * (1 - shares) * pairs).sum(axis=0))
    dispersions = dispersions[dispersions > 0]
    min_size = 1e-9 * float(totals.mean())  # synthetic data can be free of noise
    return max(
        float(np.quantile(dispersions, EVENT_SIZE_QUANTILE)) if len(dispersions) else 0, min_size
    )
