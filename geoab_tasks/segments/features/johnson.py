"""Johnson curves, which transform a skewed variable to approximately standard normal.

A curve is z = gamma + delta * g((x - location) / scale). For each family's g, a grid search finds
the location and scale that maximize the R² of the normal probability plot. gamma and delta are
that plot's least-squares intercept and slope.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from geoab_tasks.clustering.arrays import Floats

Family = Literal["SN", "SL", "SU", "SB"]

_LINK_FUNCTIONS: dict[Family, Callable[[Floats], Floats]] = {
    "SN": lambda u: u,  # normal
    "SL": np.log,  # lognormal: bounded below, or above if the scale is negative
    "SU": np.arcsinh,  # unbounded
    "SB": lambda u: np.log(u / (1 - u)),  # bounded on both sides
}
_PROBABILITIES = np.r_[0.001, (np.arange(128) + 0.5) / 128, 0.999]
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(p) for p in _PROBABILITIES])
_UNIT_GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 9)] * 2)).reshape(2, -1)
_GRID_WIDTHS = (1, 0.4, 0.12)
# A family with more parameters must reduce the loss by this fraction plus this amount.
_MIN_RELATIVE_IMPROVEMENT, _MIN_ABSOLUTE_IMPROVEMENT = 0.1, 2e-4
# A value is isolated if it is this many times as far from the median as the next one.
_ISOLATION_RATIO, _MAX_ISOLATED_SHARE = 3, 0.02


@dataclass(frozen=True)
class JohnsonCurve:
    """A fitted, monotonically increasing transform."""

    family: Family
    location: float
    scale: float
    gamma: float
    delta: float
    low: float  # the Johnson formula applies from `low` to `high`
    high: float
    tail_slopes: tuple[float, float]  # below `low`, and above `high`

    def __call__(self, values: Floats) -> Floats:
        """Transform `values`. The tails are logarithmic, since SB and SL are undefined there."""
        clipped = values.clip(self.low, self.high)
        linked = _LINK_FUNCTIONS[self.family]((clipped - self.location) / self.scale)
        transformed: Floats = self.gamma + self.delta * linked
        is_in_tail = values != clipped
        excess = values[is_in_tail] - clipped[is_in_tail]
        slope = np.where(excess < 0, *self.tail_slopes)
        transformed[is_in_tail] += np.sign(excess) * np.log1p(slope * abs(excess))
        return transformed


class _FamilyFit(NamedTuple):
    loss: float  # 1 - R² of the normal probability plot
    location: float
    scale: float
    family: Family


def fit_johnson_curve(
    values: Floats, *, margin: float = 0.001, min_skew: float = 0.0
) -> JohnsonCurve:
    """Fit the simplest family that makes `values` approximately normal.

    Args:
        values: Shape (n,), finite and non-empty.
        margin: The minimum distance from the data to a bound of SL or SB, in robust standard
            deviations (half the 16% to 84% range). It limits how far the ends are stretched.
        min_skew: Below this absolute skewness, the family is SN.
    """
    sorted_values = np.sort(values)
    inliers = _trim_isolated_values(sorted_values)
    curve = _fit_curve(inliers, margin, min_skew)
    # An isolated value ends at most 1 beyond the range, so that it cannot become a cluster.
    lower_slope, upper_slope = curve.tail_slopes
    if sorted_values[0] < inliers[0]:
        lower_slope = min(lower_slope, float(np.expm1(1) / (curve.low - sorted_values[0])))
    if sorted_values[-1] > inliers[-1]:
        upper_slope = min(upper_slope, float(np.expm1(1) / (sorted_values[-1] - curve.high)))
    return replace(curve, tail_slopes=(lower_slope, upper_slope))


def _trim_isolated_values(sorted_values: Floats) -> Floats:
    """Drop the few values at either end that a wide gap separates from the rest.

    Least squares would bend the curve to reach them: it would flatten both tails of the other
    values, which then form two modes.
    """
    value_count = len(sorted_values)
    max_count = max(int(_MAX_ISOLATED_SHARE * value_count), min(4, value_count // 25))
    distances = abs(sorted_values - np.median(sorted_values))

    def count_isolated(outermost: Floats) -> int:
        inner_distances = outermost[1:]
        has_gap = (outermost[:-1] > _ISOLATION_RATIO * inner_distances) & (inner_distances > 0)
        return int(np.flatnonzero(has_gap).max(initial=-1)) + 1

    start = count_isolated(distances[: max_count + 1])
    return sorted_values[start : value_count - count_isolated(distances[::-1][: max_count + 1])]


def _fit_curve(sorted_values: Floats, margin: float, min_skew: float) -> JohnsonCurve:
    quantiles = sorted_values[(_PROBABILITIES * len(sorted_values)).astype(int)]
    low, high = float(quantiles[0]), float(quantiles[-1])
    if low == high:
        slope = 1 / float(np.ptp(sorted_values) or 1)
        return JohnsonCurve("SN", low, 1.0, 0.0, 1.0, low, high, (slope, slope))

    robust_std = float(np.subtract(*np.quantile(quantiles, [0.84, 0.16]))) / 2
    robust_std = robust_std or float(quantiles.std())
    scaled_quantiles = (quantiles - low) / robust_std
    best = _select_best_fit(scaled_quantiles, "SN", np.zeros(1), np.ones(1))
    if abs(compute_skewness(sorted_values)) >= min_skew:
        for candidate in _fit_families(scaled_quantiles, margin):
            max_loss = best.loss * (1 - _MIN_RELATIVE_IMPROVEMENT) - _MIN_ABSOLUTE_IMPROVEMENT
            if candidate.loss < max_loss:
                best = candidate

    linked = _LINK_FUNCTIONS[best.family]((scaled_quantiles - best.location) / best.scale)
    delta, gamma = map(float, np.polyfit(linked, _NORMAL_SCORES, 1))
    location, scale = low + best.location * robust_std, best.scale * robust_std
    curve = JohnsonCurve(best.family, location, scale, gamma, delta, low, high, (0, 0))
    step = min(robust_std, high - low)
    end_slopes = np.diff(curve(np.array([low, low + step, high - step, high])))[::2] / step
    lower_slope, upper_slope = np.minimum(end_slopes, 1 / robust_std).tolist()
    return replace(curve, tail_slopes=(lower_slope, upper_slope))


def compute_skewness(values: Floats) -> float:
    """Return the moment coefficient of skewness, or 0 for constant values."""
    if not np.ptp(values):
        return 0.0
    centered = values - values.mean()
    squares = centered * centered
    return float((squares * centered).mean() / squares.mean() ** 1.5)


def _fit_families(quantiles: Floats, margin: float) -> list[_FamilyFit]:
    """Return the best SL fit, then the better of SU and SB. `quantiles` start at 0."""
    maximum, median = quantiles[-1], np.median(quantiles)

    def to_offset(coordinate: Floats) -> Floats:
        """Map [-1, 1] to [margin, 30 * maximum], on a log scale."""
        return np.exp(np.interp(coordinate, [-1, 1], np.log([margin, 30 * maximum])))

    offsets = to_offset(np.linspace(-1, 1, 60))
    lognormal = _select_best_fit(
        quantiles, "SL", np.r_[-offsets, maximum + offsets], np.repeat([1.0, -1.0], len(offsets))
    )
    unbounded = _search_grid(quantiles, "SU", lambda x, y: (median + 3 * x, to_offset(y)))
    bounded = _search_grid(
        quantiles, "SB", lambda x, y: (-to_offset(x), to_offset(x) + maximum + to_offset(y))
    )
    return [lognormal, min(unbounded, bounded)]


def _search_grid(
    quantiles: Floats,
    family: Family,
    to_parameters: Callable[[Floats, Floats], tuple[Floats, Floats]],
) -> _FamilyFit:
    """Search successively finer 2-D grids. `to_parameters` maps them to locations and scales."""
    center = np.zeros((2, 1))
    for width in _GRID_WIDTHS:
        grid = center + width * _UNIT_GRID
        center = grid[:, [_compute_losses(quantiles, family, *to_parameters(*grid)).argmin()]]
    return _select_best_fit(quantiles, family, *to_parameters(*center))


def _select_best_fit(
    quantiles: Floats, family: Family, locations: Floats, scales: Floats
) -> _FamilyFit:
    losses = _compute_losses(quantiles, family, locations, scales)
    index = losses.argmin()
    return _FamilyFit(float(losses[index]), float(locations[index]), float(scales[index]), family)


def _compute_losses(quantiles: Floats, family: Family, locations: Floats, scales: Floats) -> Floats:
    """Return 1 - R² per candidate. Tied quantiles are fitted to their mean normal score."""
    linked = _LINK_FUNCTIONS[family]((quantiles - locations[:, None]) / scales[:, None])
    linked -= linked.mean(axis=1, keepdims=True)
    explained: Floats = (linked * _NORMAL_SCORES).sum(axis=1) ** 2 / (linked * linked).sum(axis=1)
    return 1 - explained / float((_NORMAL_SCORES**2).sum())
