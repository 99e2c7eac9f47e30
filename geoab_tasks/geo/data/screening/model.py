"""The model that screening compares with: level x weekday profile x daily demand."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import median_filter

from geoab_tasks.geo.data.arrays import (
    Floats,
    Ints,
    Mask,
    compute_quantile,
    divide_or_zero,
    sum_spans,
)
from geoab_tasks.geo.data.periods import count_rows

PROFILE_PRIOR_ORDERS = 5  # pulls a small location's weekday profile towards the market's
MEDIAN_WEEKS = 9  # so a level ignores an incident of up to four weeks
BASELINE_HALF_LIFE_DAYS = 21
SPAN_LENGTHS = {1: (1, 3, 7, 14), 7: (1, 2, 4)}  # in rows, by period_days
ROBUST_ITERATIONS = 5
_SCALE_QUANTILE, _NORMAL_QUANTILE = 0.8, 1.2816  # of |z|


def sum_weeks(values: Floats, rows_per_week: int) -> Floats:
    """(days, ...) to (weeks, ...); the last week may be partial."""
    return np.asarray(np.add.reduceat(values, np.arange(0, len(values), rows_per_week), axis=0))


def expand_weeks(weekly: Floats, row_count: int, rows_per_week: int) -> Floats:
    return np.repeat(weekly, rows_per_week, axis=0)[:row_count]


def compute_log_ratio(observed: Floats, expected: Floats, floor: float = 1e-3) -> Floats:
    """Finite also where either is 0: `floor` times the larger is added to both."""
    offset = floor * np.maximum(observed, expected) + 1e-12
    return np.asarray(np.log((observed + offset) / (expected + offset)))


def compute_deviance_residuals(observed: Floats, expected: Floats) -> Floats:
    """Poisson deviance residuals: near standard normal for a count, even one of 0."""
    observed, expected = observed.clip(0), expected.clip(0)
    gaps = observed - expected
    deviance = observed * compute_log_ratio(observed, expected, floor=1e-9) - gaps
    return np.asarray(np.sign(gaps) * np.sqrt(2 * deviance.clip(0)))


def fit_weekday_profile(
    observed: Floats, expected: Floats, order_value: float, rows_per_week: int
) -> Floats:
    """(rows_per_week, locations): observed over expected by weekday, from whole weeks."""
    prior = PROFILE_PRIOR_ORDERS * order_value
    observed_sums, expected_sums = (
        values.reshape(-1, rows_per_week, values.shape[1]).sum(axis=0)
        for values in (observed, expected)
    )
    return np.asarray((observed_sums + prior) / (expected_sums + prior))


def fit_median_levels(observed: Floats, exposure: Floats, rows_per_week: int) -> Floats:
    """(days, locations): a running median of weekly ratios; it keeps steps and drops spikes."""
    weekly_exposure = sum_weeks(exposure, rows_per_week)
    weeks, is_known = np.arange(len(weekly_exposure))[:, None], weekly_exposure > 0
    # A week without data takes the level of the previous one that has some, or else of the first.
    source_weeks = np.maximum.accumulate(np.where(is_known, weeks, is_known.argmax(axis=0)), axis=0)
    levels = np.take_along_axis(
        divide_or_zero(sum_weeks(observed, rows_per_week), weekly_exposure), source_weeks, axis=0
    )
    # With "nearest", the last of weekly rows is its own median, and shifts those before it.
    mode = "mirror" if rows_per_week == 1 else "nearest"
    medians = median_filter(levels, size=(MEDIAN_WEEKS, 1), mode=mode)
    return expand_weeks(medians, len(observed), rows_per_week)


def lag_baseline(baseline: Floats, period_days: int) -> Floats:
    """The baseline against which a series' usual error is measured.

    A weekly row is often its own running median, with an error of 0. So it is compared with the
    median of the weeks before it, as the test's weeks are.
    """
    if period_days == 1:
        return baseline
    rows, lag = np.arange(len(baseline)), MEDIAN_WEEKS // 2 + 1
    return baseline[np.where(rows >= lag, rows - lag, np.minimum(rows + lag, rows[-1]))]


def fit_recent_levels(observed: Floats, exposure: Floats, period_days: int) -> Floats:
    """(locations,): observed over exposure, weighted towards the last row."""
    weights = 0.5 ** (np.arange(len(observed))[::-1] * period_days / BASELINE_HALF_LIFE_DAYS)
    return divide_or_zero(weights @ observed, weights @ exposure)


def fit_demand_weights(observed: Floats, baseline: Floats, daily_scale: Floats) -> Floats:
    """Cell weights under which observed / baseline follows the majority of locations on each day.

    Cells that do not count have a baseline of 0.
    """
    has_baseline = baseline > 0
    precision = divide_or_zero(baseline.sum(axis=0), has_baseline.sum(axis=0) * daily_scale**2)
    if not precision.any():
        return np.zeros(baseline.shape)
    # Capped, so that one large location cannot outvote the others.
    max_precision = np.quantile(precision[precision > 0], 0.75)
    prior_weights = has_baseline / (daily_scale**2 * np.maximum(precision / max_precision, 1))
    root_observed, root_baseline = np.sqrt(observed) / daily_scale, np.sqrt(baseline) / daily_scale
    weights = prior_weights
    for _ in range(ROBUST_ITERATIONS):
        demand = compute_demand(observed, baseline, weights)
        residuals = root_observed - np.sqrt(demand)[:, None] * root_baseline  # z / 2
        weights = prior_weights / (1 + (residuals / 2) ** 2) ** 2
    return np.asarray(weights)


def compute_demand(observed: Floats, baseline: Floats, weights: Floats | Mask) -> Floats:
    """(days,): the weighted ratio of observed to baseline."""
    return divide_or_zero((observed * weights).sum(axis=1), (baseline * weights).sum(axis=1))


@dataclass(frozen=True, eq=False)
class SpanScales:
    """Each series' robust standard deviation of the deviance residual of a sum over some days."""

    scales: Floats  # (len(lengths), series)
    period_days: int

    @property
    def lengths(self) -> tuple[int, ...]:
        """The fitted span lengths, in rows."""
        return SPAN_LENGTHS[self.period_days]

    def to_row_count(self, day_count: int) -> int:
        return count_rows(day_count, self.period_days)

    def get_scale(self, length: int) -> Floats:
        """Interpolated between the fitted lengths, and growing as a random walk beyond them."""
        weights = _compute_interpolation_weights(length, self.lengths)
        return np.asarray(weights @ self.scales * np.sqrt(max(length / self.lengths[-1], 1)))

    def select(self, columns: Mask | Ints) -> "SpanScales":
        return SpanScales(self.scales[:, columns], self.period_days)


@cache
def _compute_interpolation_weights(length: int, fitted_lengths: tuple[int, ...]) -> Floats:
    knots = np.log(fitted_lengths)
    return np.array([np.interp(np.log(length), knots, basis) for basis in np.eye(len(knots))])


def fit_span_scales(
    observed: Floats, expected: Floats, is_included: Mask, order_value: float, period_days: int
) -> SpanScales:
    """No scale is below counting noise, or below that of a shorter span."""
    observed, expected = observed * is_included, expected * is_included
    scales = [np.full(observed.shape[1], np.sqrt(order_value))]
    for length in SPAN_LENGTHS[period_days]:
        residuals = compute_deviance_residuals(
            sum_spans(observed, length), sum_spans(expected, length)
        )
        is_covered = sum_spans(is_included.astype(float), length) > length / 2
        scale = compute_quantile(np.abs(residuals), is_covered, _SCALE_QUANTILE) / _NORMAL_QUANTILE
        scales.append(np.maximum(scale, scales[-1]))
    return SpanScales(np.array(scales[1:]), period_days)
