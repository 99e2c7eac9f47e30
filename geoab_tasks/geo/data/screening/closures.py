"""Finds days and location-days without trade, by how unlikely their zeros are."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from geoab_tasks.geo.data.arrays import Floats, Mask, divide_or_zero
from geoab_tasks.geo.data.screening.model import (
    compute_demand,
    expand_weeks,
    fit_weekday_profile,
    sum_weeks,
)

MIN_SURPRISAL = 9.2  # -log of the probability, 1 in 10,000, that a trading location gives the zeros
MIN_TRADING_SHARE = 0.6
MAX_CLOSED_SHARE = 0.02  # of the expected count: a closed location can still record a few orders
LEVEL_HALF_LIFE_WEEKS = 2
MAX_ITERATIONS = 3


@dataclass(frozen=True, eq=False)
class Closures:
    is_market_closed: Mask  # (days,): in the test window, judged by the control
    is_test_arm_closed: Mask  # (days,)
    is_closed: Mask  # (days, locations), on the remaining days


def find_closures(
    counts: Floats,
    is_included: Mask,
    start: int,
    is_test: Mask,
    is_control: Mask,
    rows_per_week: int,
) -> Closures:
    """Judge each cell against its location's level within the same period, history or test.

    A treated location is thus compared with its treated level, and no effect reads as a closure.
    """
    counts = counts.clip(0) * is_included
    is_reference = (np.arange(len(counts)) < start)[:, None] | is_control
    smoother = _LevelSmoother(counts, start, rows_per_week)

    demand = _estimate_initial_demand(counts, is_included & is_reference, start)
    levels = smoother.fit_levels(demand[:, None] * is_included)
    expected = levels * demand[:, None] * is_included
    dispersion = _estimate_dispersion(counts[:start], expected[:start])
    usual = levels * np.median(demand[:start][is_included[:start].any(axis=1)]) * is_included
    is_market_closed = _is_mostly_closed(
        counts, expected * is_reference, usual * is_reference, dispersion
    )

    is_included = is_included & ~is_market_closed[:, None]
    profile = fit_weekday_profile(
        (counts * is_included)[:start], (expected * is_included)[:start], 1, rows_per_week
    )
    profile = profile[np.arange(len(counts)) % rows_per_week]
    is_closed = np.zeros(counts.shape, dtype=bool)
    for _ in range(MAX_ITERATIONS):
        is_open = is_included & ~is_closed
        baseline = smoother.fit_levels(demand[:, None] * profile * is_open) * profile
        demand = compute_demand(counts, baseline, is_open & is_reference)
        expected = baseline * demand[:, None] * is_included
        dispersion = _estimate_dispersion(counts[:start], (expected * is_open)[:start])
        # A closure that began before the test is judged against the level before it.
        was_closed = ~is_open[max(start - rows_per_week, 0) : start].any(axis=0)
        closed_limits = MAX_CLOSED_SHARE * expected
        closed_limits[start:, was_closed] = MAX_CLOSED_SHARE * expected[:start, was_closed].max(
            axis=0
        )
        is_empty = (counts <= closed_limits) | ~is_open
        surprisal = _sum_runs(expected / dispersion, is_empty)
        is_newly_closed = (surprisal >= MIN_SURPRISAL) & is_open
        if not is_newly_closed.any():
            break
        is_closed |= is_newly_closed

    treated = expected * (is_test & ~is_reference)
    is_test_arm_closed = _is_mostly_closed(counts, treated, treated, dispersion)
    return Closures(is_market_closed, is_test_arm_closed, is_closed & ~is_test_arm_closed[:, None])


class _LevelSmoother:
    """Smooths weekly levels in both directions, but not across the start of the test."""

    def __init__(self, counts: Floats, start: int, rows_per_week: int) -> None:
        self._counts, self._rows_per_week = counts, rows_per_week
        weeks = np.arange(-(-len(counts) // rows_per_week))
        is_history = weeks < start // rows_per_week
        self._kernel = 0.5 ** (np.abs(weeks[:, None] - weeks) / LEVEL_HALF_LIFE_WEEKS)
        self._kernel *= is_history[:, None] == is_history

    def fit_levels(self, exposure: Floats) -> Floats:
        smoothed = (
            self._kernel @ sum_weeks(values, self._rows_per_week)
            for values in (self._counts * (exposure > 0), exposure)
        )
        return expand_weeks(divide_or_zero(*smoothed), len(exposure), self._rows_per_week)


def _estimate_initial_demand(counts: Floats, is_reference: Mask, start: int) -> Floats:
    """The reference cells' daily total, over their locations' share of the history."""
    totals = counts[:start].sum(axis=0)
    return np.asarray(
        divide_or_zero((counts * is_reference).sum(axis=1), is_reference @ totals) * totals.sum()
    )


def _estimate_dispersion(counts: Floats, expected: Floats) -> Floats:
    """(locations,): variance over mean. Only positive counts are used, as zeros are in question."""
    is_used = (counts > 0) & (expected > 0)
    squares = divide_or_zero((counts - expected) ** 2, expected) * is_used
    cell_counts = is_used.sum(axis=0).astype(float)
    mean_absolute = divide_or_zero(np.sqrt(squares).sum(axis=0), cell_counts)
    winsorized = np.minimum(squares, (5 * mean_absolute) ** 2)
    return np.maximum(divide_or_zero(winsorized.sum(axis=0), cell_counts), 1)


def _is_mostly_closed(counts: Floats, expected: Floats, usual: Floats, dispersion: Floats) -> Mask:
    """(days,): far fewer locations trade than `expected` implies, by number and by volume."""
    is_trading = (counts > 0) & (usual > 0)
    probability = -np.expm1(-expected / dispersion)
    by_number = is_trading.sum(axis=1) <= MIN_TRADING_SHARE * probability.sum(axis=1)
    by_volume = (usual * is_trading).sum(axis=1) <= MIN_TRADING_SHARE * (usual * probability).sum(1)
    # Less the log of the number of ways to choose which locations have no orders.
    location_counts, trading_counts = (usual > 0).sum(axis=1), is_trading.sum(axis=1)
    surprisal = (usual / dispersion * ~is_trading).sum(axis=1)
    surprisal += np.log1p(location_counts) + betaln(
        trading_counts + 1, location_counts - trading_counts + 1
    )
    return np.asarray(by_number & by_volume & (surprisal >= MIN_SURPRISAL))


def _sum_runs(values: Floats, is_member: Mask) -> Floats:
    """For each member cell, the sum of `values` over its run of consecutive rows; else 0."""
    cumulative = np.cumsum(values * is_member, axis=0)
    before = np.maximum.accumulate(np.where(is_member, 0, cumulative), axis=0)
    after = np.minimum.accumulate(np.where(is_member, cumulative[-1], cumulative)[::-1], axis=0)
    return np.asarray((after[::-1] - before) * is_member)
