"""Distinguishes a step within the test window from an effect that builds up or wears off."""

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, divide_or_zero
from geoab_tasks.geo.data.screening.model import SpanScales

EDGE_DAYS = 3
RESPONSE_DAYS = (2, 4, 8, 1000)  # time constants of a gradual effect; the last is a straight line
MIN_WEEKLY_DECAY_DAYS = 7  # in weekly rows, a faster decay is a step in the first week


def is_abrupt(observed: Floats, expected: Floats, span: range, scales: SpanScales) -> bool:
    """Whether a step on `span` fits the total of (rows, series) better than a response curve."""
    if span.start > 0 and span.stop < len(observed) and len(span) <= scales.to_row_count(EDGE_DAYS):
        return True
    step = np.isin(np.arange(len(observed)), span).astype(float)
    totals = observed.sum(axis=1), expected.sum(axis=1)
    if scales.period_days == 1:
        return _is_daily_step(*totals, step)
    variance = np.average(scales.get_scale(1) ** 2, weights=expected.sum(axis=0) + 1e-12)
    return _is_weekly_step(*totals, step, float(variance))


def _is_daily_step(observed: Floats, expected: Floats, step: Floats) -> bool:
    rows = np.arange(len(observed))

    def compute_error(*terms: Floats) -> float:
        return _compute_squared_error(observed, expected, np.ones(len(rows)), *terms)

    curve = min((np.exp(-rows / days) for days in RESPONSE_DAYS), key=compute_error)
    curve_error, joint_error = compute_error(curve), compute_error(curve, step)
    variance = joint_error / max(int((expected > 0).sum()) - 3, 1)
    beats_curve = curve_error - compute_error(step) >= 2**2 * variance
    return beats_curve or curve_error - joint_error >= 4**2 * variance


def _is_weekly_step(observed: Floats, expected: Floats, step: Floats, variance: float) -> bool:
    """A few rows can estimate neither the variance nor a curve's intercept.

    So `variance` is the history's, and a curve builds up from no effect or decays to none.
    """
    days = np.arange(7 * len(observed)).reshape(-1, 7) + 0.5
    decays = {constant: np.exp(-days / constant).mean(axis=1) for constant in RESPONSE_DAYS}
    curves = [1 - decay for decay in decays.values()]
    curves += [decay for constant, decay in decays.items() if constant >= MIN_WEEKLY_DECAY_DAYS]
    curve_error = min(_compute_squared_error(observed, expected, curve) for curve in curves)
    step_error = _compute_squared_error(observed, expected, np.ones(len(step)), step)
    return curve_error - step_error >= 2**2 * variance


def _compute_squared_error(observed: Floats, expected: Floats, *terms: Floats) -> float:
    """Of the relative lift, regressed on `terms` with the weights `expected`."""
    weights = np.sqrt(expected)
    targets = (divide_or_zero(observed, expected) - 1) * weights
    design = np.column_stack(terms) * weights[:, None]
    return float(((targets - design @ np.linalg.lstsq(design, targets)[0]) ** 2).sum())
