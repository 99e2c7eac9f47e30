"""Pools repeated tests by a random-effects meta-analysis. See docs/methods/rollouts.md."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc, stdtr, stdtrit

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.arrays import Floats

MIN_DEGREES_OF_FREEDOM = 3  # for a test's variance: Student's t has none at 2 or fewer
GRID_SIZE = 200


@dataclass(frozen=True)
class PooledEstimate:
    """The mean effect over tests like these, in the units of their estimates."""

    estimate: float
    interval: tuple[float, float]
    standard_error: float
    degrees_of_freedom: float
    p_value: float  # two-sided, against a mean of zero
    weights: tuple[float, ...]  # of the tests, summing to one
    # The rest describe heterogeneity, and are None for a single test.
    between_test_deviation: float | None = None  # tau: the standard deviation of the true effects
    i_squared: float | None = None  # the share of the estimates' variance that is not noise
    q_statistic: float | None = None  # Cochran's Q
    heterogeneity_p_value: float | None = None  # against one true effect in all tests
    prediction_interval: tuple[float, float] | None = None  # for the true effect in one more test

    @property
    def test_count(self) -> int:
        return len(self.weights)


def pool_estimates(
    estimates: Iterable[float],
    standard_errors: Iterable[float],
    degrees_of_freedom: Iterable[float] | None = None,
    *,
    alpha: float = 0.10,
) -> PooledEstimate:
    """Pool independent tests, by REML with the modified Hartung-Knapp interval.

    Args:
        estimates: One lift or return per test, all in the same units.
        standard_errors: Their standard errors, in the same units.
        degrees_of_freedom: Of each standard error. Default: the standard errors are exact.
        alpha: The intervals have the level 1 - alpha.

    Raises:
        DataError: There is no estimate, the lengths differ, or a value is out of range.
    """
    values, errors, degrees = _parse_tests(estimates, standard_errors, degrees_of_freedom)
    if not 0 < alpha < 1:
        raise DataError(f"alpha={alpha} must be between 0 and 1.")
    if len(values) == 1:
        return _build_estimate(float(values[0]), float(errors[0]), float(degrees[0]), alpha, (1.0,))

    variances = errors**2 / (1 - 2 / degrees.clip(MIN_DEGREES_OF_FREEDOM))
    between_variance = _fit_between_variance(values, variances)
    weights, pooled_degrees = 1 / (variances + between_variance), len(values) - 1
    # Truncated at 1: a few tests that agree by chance must not give a narrow interval.
    inflation = max(_compute_q_statistic(values, weights) / pooled_degrees, 1)
    pooled = _build_estimate(
        float(np.average(values, weights=weights)),
        math.sqrt(inflation / weights.sum()),
        min(pooled_degrees, float(degrees.sum())),
        alpha,
        tuple((weights / weights.sum()).tolist()),
    )
    q_statistic = _compute_q_statistic(values, 1 / variances)
    prediction_error = math.sqrt(pooled.standard_error**2 + between_variance)
    return replace(
        pooled,
        between_test_deviation=math.sqrt(between_variance),
        i_squared=1 - pooled_degrees / max(q_statistic, pooled_degrees),
        q_statistic=q_statistic,
        heterogeneity_p_value=float(chdtrc(pooled_degrees, q_statistic)),
        prediction_interval=_compute_interval(
            pooled.estimate, prediction_error, pooled.degrees_of_freedom, alpha
        ),
    )


def _parse_tests(
    estimates: Iterable[float],
    standard_errors: Iterable[float],
    degrees_of_freedom: Iterable[float] | None,
) -> tuple[Floats, Floats, Floats]:
    values = _parse_numbers(estimates, "estimates")
    errors = _parse_numbers(standard_errors, "standard_errors")
    degrees = np.full(len(values), np.inf)
    if degrees_of_freedom is not None:
        degrees = _parse_numbers(degrees_of_freedom, "degrees_of_freedom")
    if not 0 < len(values) == len(errors) == len(degrees):
        raise DataError(
            "estimates, standard_errors and degrees_of_freedom need one value per test, and at "
            f"least one test; their lengths are {len(values)}, {len(errors)} and {len(degrees)}."
        )
    for name, numbers, is_valid, requirement in (
        ("estimates", values, np.isfinite(values), "finite"),
        ("standard_errors", errors, np.isfinite(errors) & (errors > 0), "positive and finite"),
        ("degrees_of_freedom", degrees, degrees > 0, "positive"),
    ):
        if not is_valid.all():
            index = is_valid.argmin()
            raise DataError(f"{name}[{index}]={numbers[index]} must be {requirement}.")
    return values, errors, degrees


def _parse_numbers(numbers: Iterable[float], name: str) -> Floats:
    try:
        return np.fromiter(numbers, dtype=float)
    except (TypeError, ValueError):
        raise DataError(f"{name} must be a sequence of numbers, one per test.") from None


def _fit_between_variance(values: Floats, variances: Floats) -> float:
    """Maximise the restricted likelihood. It can have several maxima, so a grid comes first."""

    def compute_deviance(deviation: float) -> float:
        weights = 1 / (variances + deviation**2)
        log_determinant = np.log(weights.sum()) - np.log(weights).sum()
        return float(log_determinant + _compute_q_statistic(values, weights))

    grid = np.ptp(values) * np.linspace(0, 1, GRID_SIZE) ** 2
    index = int(np.argmin([compute_deviance(deviation) for deviation in grid]))
    if index == 0:
        return 0.0
    bounds = grid[index - 1], grid[min(index + 1, GRID_SIZE - 1)]
    options = {"xatol": 1e-9 * grid[index]}
    return float(minimize_scalar(compute_deviance, bounds=bounds, options=options).x ** 2)


def _compute_q_statistic(values: Floats, weights: Floats) -> float:
    return float(weights @ (values - weights @ values / weights.sum()) ** 2)


def _build_estimate(
    estimate: float, error: float, degrees: float, alpha: float, weights: tuple[float, ...]
) -> PooledEstimate:
    interval = _compute_interval(estimate, error, degrees, alpha)
    p_value = float(2 * stdtr(degrees, -abs(estimate) / error))
    return PooledEstimate(estimate, interval, error, float(degrees), p_value, weights)


def _compute_interval(
    estimate: float, error: float, degrees: float, alpha: float
) -> tuple[float, float]:
    margin = error * float(stdtrit(degrees, 1 - alpha / 2))
    return estimate - margin, estimate + margin
