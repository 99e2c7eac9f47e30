"""Screens the history, and fixes each location's untreated level for the test window."""

from dataclasses import dataclass

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Mask, compute_quantile, divide_or_zero
from geoab_tasks.geo.data.content_cache import cache_by_content
from geoab_tasks.geo.data.periods import count_rows
from geoab_tasks.geo.data.screening.excursions import (
    MAX_STEP_DAYS,
    compute_spread,
    find_atypical_cells,
    find_final_spans,
)
from geoab_tasks.geo.data.screening.findings import create_finding
from geoab_tasks.geo.data.screening.model import (
    SpanScales,
    compute_demand,
    compute_deviance_residuals,
    compute_log_ratio,
    fit_demand_weights,
    fit_median_levels,
    fit_recent_levels,
    fit_span_scales,
    fit_weekday_profile,
    lag_baseline,
)
from geoab_tasks.geo.data.screening.state import ScreeningState

MAX_REGULAR_SPREAD = 2.5  # of a day's z-scores across locations
# Of the median location, by period_days. A week is too much of a test to drop for less.
MIN_IRREGULAR_LOG_RATIO = {1: 0.0, 7: 0.15}


def drop_negative_baselines(state: ScreeningState) -> Mask:
    """Leave locations that recently made a loss out of the test window, and return them."""
    timeline, start = state.timeline, state.timeline.start_row
    exposure = state.is_open[:start].astype(float)
    levels = fit_recent_levels(state.values[:start] * exposure, exposure, timeline.period_days)
    # Revenue is negative only briefly, after a refund.
    is_negative: Mask = (levels < 0) & (timeline.metric != "revenue")
    state.is_open[start:, is_negative] = state.is_typical[start:, is_negative] = False
    if len(columns := np.flatnonzero(is_negative & state.is_test)):
        state.findings.append(create_finding("negative_baseline", timeline, columns=columns))
    return is_negative


@dataclass(frozen=True, eq=False)
class _HistoryFit:
    profile: Floats  # (rows_per_week, locations)
    baseline: Floats
    demand: Floats  # (days,)
    scales: SpanScales
    is_irregular: Mask  # (days,)
    is_atypical: Mask


def screen_history(state: ScreeningState) -> None:
    """Fit the model to the history, and mark the incidents in it. The arms play no part."""
    start, period_days = state.timeline.start_row, state.timeline.period_days
    fit = _fit_history(
        state.observed[:start], state.is_open[:start], state.order_value, period_days
    )
    state.profile = fit.profile[np.arange(len(state.values)) % len(fit.profile)]
    state.scales = fit.scales
    state.drop_days(np.flatnonzero(fit.is_irregular))
    state.is_typical[:start] &= ~fit.is_atypical
    state.baseline, state.demand = np.zeros(state.values.shape), np.zeros(len(state.values))
    state.baseline[:start], state.demand[:start] = fit.baseline, fit.demand
    _anchor_recent_demand(state)


@cache_by_content  # a market's splits, and a test's looks, have one history
def _fit_history(
    observed: Floats, is_open: Mask, order_value: float, period_days: int
) -> _HistoryFit:
    rows_per_week = count_rows(7, period_days)
    mean_levels = np.broadcast_to(
        divide_or_zero(observed.sum(axis=0), is_open.sum(axis=0)), observed.shape
    )
    demand = compute_demand(observed, mean_levels, is_open)[:, None]
    levels = fit_median_levels(observed, demand * is_open, rows_per_week)
    profile = fit_weekday_profile(observed, levels * demand * is_open, order_value, rows_per_week)
    factors = profile[np.arange(len(observed)) % rows_per_week]
    baseline = fit_median_levels(observed, demand * factors * is_open, rows_per_week) * factors

    lagged = lag_baseline(baseline, period_days)
    scales = fit_span_scales(observed, lagged * demand, is_open, order_value, period_days)
    weights = fit_demand_weights(observed, baseline * is_open, scales.get_scale(1))
    demand = compute_demand(observed, baseline, weights)[:, None]
    expected = baseline * demand * is_open
    is_irregular = _is_irregular(observed, expected, scales)
    is_kept = is_open & ~is_irregular[:, None]
    is_atypical = find_atypical_cells(observed * is_kept, expected * is_kept, scales)
    return _HistoryFit(profile, baseline, demand[:, 0], scales, is_irregular, is_atypical)


def _anchor_recent_demand(state: ScreeningState) -> None:
    """Measure the last weeks' demand against earlier levels. Each cell's expectation is unchanged.

    The running levels follow a late step, so the demand would absorb one in the largest locations.
    """
    start = state.timeline.start_row
    first_row = start - min(state.timeline.to_row_count(MAX_STEP_DAYS), start // 2)
    rows, exposure = (
        np.s_[first_row:start],
        state.demand[:, None] * state.profile * state.is_typical,
    )
    levels = fit_recent_levels(
        (state.observed * state.is_typical)[:first_row],
        exposure[:first_row],
        state.timeline.period_days,
    )
    observed, baseline = state.observed[rows], (levels * state.profile * state.is_open)[rows]
    weights = fit_demand_weights(observed, baseline, state.scales.get_scale(1))
    demand = compute_demand(observed, baseline, weights)
    demand = np.where(demand > 0, demand, state.demand[rows])
    state.baseline[rows] *= np.where(demand > 0, divide_or_zero(state.demand[rows], demand), 1)[
        :, None
    ]
    state.demand[rows] = demand


def fit_window_baseline(state: ScreeningState) -> None:
    """Carry each location's recent level into the test window, and read demand off the control."""
    start, observed = state.timeline.start_row, state.observed
    exposure = (state.demand[:, None] * state.profile * state.is_typical)[:start]
    levels = fit_recent_levels(
        (observed * state.is_typical)[:start], exposure, state.timeline.period_days
    )
    state.baseline[start:] = levels * state.profile[start:]
    control_baseline = (state.baseline * state.is_open * state.is_control)[start:]
    weights = fit_demand_weights(observed[start:], control_baseline, state.scales.get_scale(1))
    state.demand[start:] = compute_demand(observed[start:], control_baseline, weights)


def resolve_final_spans(state: ScreeningState) -> None:
    """Decide from the test window whether a change just before it was an incident or a new level.

    An incident is not learnt from. After a new level, the earlier history is scaled to it.
    """
    start, observed = state.timeline.start_row, state.observed
    exposure = state.demand[:, None] * state.profile * state.is_open
    spans = find_final_spans(observed[:start], exposure[:start], state.scales)
    window_exposure = exposure[start:].sum(axis=0)
    window_levels = divide_or_zero(observed[start:].sum(axis=0), window_exposure)
    is_found = (spans.lengths > 0) & (window_exposure > 0) & (state.is_test | state.is_control)

    # A change in most of the test arm is for `screen_arm_history`: it may be the campaign's.
    test_volume = spans.earlier_levels * state.is_test
    if test_volume @ is_found > test_volume.sum() / 2:
        is_found &= ~state.is_test

    # The other test locations show the effect, which is no part of a level.
    changes: Floats = compute_log_ratio(window_levels, spans.earlier_levels)
    effect = compute_quantile(changes, state.is_test & ~is_found & (window_levels > 0), 0.5)
    is_lasting = is_found & spans.is_lasting(window_levels / np.exp(effect * state.is_test))

    is_in_span = np.arange(start)[:, None] >= start - spans.lengths
    is_incident = is_in_span & is_found & ~is_lasting
    state.is_typical[:start] &= ~is_incident
    state.baseline[:start][is_incident] = (spans.earlier_levels * state.profile[:start])[
        is_incident
    ]

    is_lasting &= (spans.levels > 0) & (spans.earlier_levels > 0)
    if is_lasting.any():
        factors = np.where(
            is_lasting & ~is_in_span, divide_or_zero(spans.levels, spans.earlier_levels), 1
        )
        state.values[:start] *= factors
        is_new_level = is_lasting & is_in_span
        new_baseline = spans.levels * state.profile[:start]
        state.baseline[:start] = np.where(
            is_new_level, new_baseline, state.baseline[:start] * factors
        )
        state.is_typical[:start] |= is_new_level & state.is_open[:start]
        rows = range(start - spans.lengths[is_lasting].max(), start)
        columns = np.flatnonzero(is_lasting)
        state.findings.append(create_finding("level_shift", state.timeline, rows, columns))


def drop_irregular_test_days(state: ScreeningState) -> None:
    """Drop days of the test window that are irregular in the control."""
    start, is_control = state.timeline.start_row, state.is_control
    observed = state.observed[start:, is_control]
    expected = (state.expected * state.is_open)[start:, is_control]
    # A drift is regular. Of a few weekly rows, one irregular row would set the mean.
    drift = (
        divide_or_zero(observed.sum(axis=0), expected.sum(axis=0))
        if state.timeline.period_days == 1
        else compute_quantile(divide_or_zero(observed, expected), expected > 0, 0.5)
    )
    expected = expected * drift
    is_irregular = _is_irregular(observed, expected, state.scales.select(is_control))
    if len(rows := start + np.flatnonzero(is_irregular)):
        state.drop_days(rows)
        state.findings.append(
            create_finding("irregular_days", state.timeline, rows, count=len(rows))
        )


def _is_irregular(observed: Floats, expected: Floats, scales: SpanScales) -> Mask:
    """(days,): most locations are several times further from `expected` than they usually are."""
    z_scores = compute_deviance_residuals(observed, expected) / scales.get_scale(1)
    sizes = np.abs(compute_log_ratio(observed, expected))
    median_sizes = compute_quantile(sizes, expected > 0, 0.5, axis=1)
    is_large = median_sizes >= MIN_IRREGULAR_LOG_RATIO[scales.period_days]
    return np.asarray(is_large & (compute_spread(z_scores, expected > 0) > MAX_REGULAR_SPREAD))
