"""A local-level model of each location's weekly share: a drifting level plus transient noise.

The semivariance at a lag of l weeks is proportional to 1 - f + f * l ** DRIFT_EXPONENT. The drift
fraction f is small where counting noise dominates, and the best baseline is then a long one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Ints

DRIFT_EXPONENT = 0.8  # 1 is a random walk; real shares revert a little
DRIFT_FRACTIONS = np.geomspace(0.001, 0.6, 15)
HORIZON_WEEKS = 4  # for tests of every length, so that a longer test only adds days to a shorter
# The log-normal prior of the drift fraction. Its median is refitted to each market.
PRIOR_MEDIAN = 0.1
# Of its logarithm, without and with only counting noise. A dense location's variance already shows
# how much it drifts; a sparse one's does not, so its drift fraction must.
PRIOR_DEVIATIONS = (0.6, 1.5)
EM_ITERATIONS = 8
MIN_LOCATIONS_FOR_SLOPE = 10  # with fewer, the regression would follow each location's own noise
MIN_SHARE = 1e-12
MIN_WEEK_WEIGHT = 1e-9  # so that a location that was closed for long still has a baseline


@dataclass(frozen=True, eq=False)
class Drift:
    """Variances are of the error in predicting HORIZON_WEEKS, per unit of lag-one semivariance."""

    fraction_indices: Ints  # (locations,), into DRIFT_FRACTIONS
    error_variances: Floats  # (locations,)

    def compute_week_weights(self, week_count: int) -> Floats:
        """(weeks, locations): each week's weight in the baseline, oldest first."""
        return _solve_kriging(week_count)[0].T[:, self.fraction_indices]


def fit_drift(levels: Floats, weeks: Ints, shares: Floats, counting_shares: Floats) -> Drift:
    """Estimate drift fractions by empirical Bayes, with a prior that is log-linear in the share.

    `levels`, (weeks, locations), has the weeks numbered `weeks`. They need not be consecutive.
    `counting_shares` is the part of each location's variance that is counting noise.
    """
    log_likelihoods = _compute_log_likelihoods(levels, weeks)
    log_fractions = np.log(DRIFT_FRACTIONS)
    prior_means = np.full(len(shares), np.log(PRIOR_MEDIAN))
    deviations = np.interp(counting_shares, [0, 1], PRIOR_DEVIATIONS)
    regress_on_share = build_share_regression(shares, len(shares) >= MIN_LOCATIONS_FOR_SLOPE)
    for _ in range(EM_ITERATIONS):
        log_priors = -0.5 * ((log_fractions[:, None] - prior_means) / deviations) ** 2
        log_posteriors = log_likelihoods + log_priors
        posteriors = np.exp(log_posteriors - log_posteriors.max(axis=0))
        posterior_means = log_fractions @ posteriors / posteriors.sum(axis=0)
        prior_means = regress_on_share(posterior_means)
    indices = np.abs(log_fractions[:, None] - posterior_means).argmin(axis=0)
    return Drift(indices, _solve_kriging(max(len(weeks), 1))[1][indices])


def build_share_regression(shares: Floats, has_slope: bool = True) -> Callable[[Floats], Floats]:
    """A function from values to their fit by a regression on the log share, weighted by share."""
    if not has_slope:
        mean_weights = (shares + MIN_SHARE) / (shares + MIN_SHARE).sum()
        return lambda values: np.full(len(values), mean_weights @ values)
    regressors = np.column_stack([np.ones(len(shares)), np.log(np.where(shares > 0, shares, 1))])
    weights = np.sqrt(shares)
    tolerance = len(shares) * np.finfo(float).eps  # equal shares make the regressors collinear
    inverse = np.linalg.pinv(regressors * weights[:, None], rtol=tolerance) * weights
    return lambda values: regressors @ (inverse @ values)


@lru_cache(maxsize=256)  # every metric and segment holds out the same weeks
def _decompose_drift(weeks: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Return the drift's eigenvalues, and eigenvectors as rows."""
    centering = np.eye(len(weeks)) - 1 / max(len(weeks), 1)
    covariance = -centering @ np.abs(np.subtract.outer(weeks, weeks)) ** DRIFT_EXPONENT @ centering
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return eigenvalues[1:], eigenvectors.T[1:]  # the first is the mean


def _compute_log_likelihoods(levels: Floats, weeks: Ints) -> Floats:
    """(fractions, locations): the restricted likelihood, with each location's scale profiled."""
    eigenvalues, eigenvectors = _decompose_drift(tuple(weeks.tolist()))
    variances = 1 + DRIFT_FRACTIONS[:, None] * (eigenvalues - 1)
    squares = (1 / variances) @ (eigenvectors @ levels) ** 2
    log_determinants = np.log(variances).sum(axis=1, keepdims=True)
    return np.asarray(-0.5 * (len(eigenvalues) * np.log(squares + 1e-24) + log_determinants))


@cache
def _solve_kriging(week_count: int) -> tuple[Floats, Floats]:
    """Return the best linear weights, (fractions, weeks), and their error variances."""
    weeks = np.arange(week_count + HORIZON_WEEKS)
    lags, fractions = np.abs(weeks[:, None] - weeks), DRIFT_FRACTIONS[:, None, None]
    semivariances = (1 - fractions) * (lags > 0) + fractions * lags**DRIFT_EXPONENT
    # The last row and column constrain the weights to sum to 1.
    system = np.ones((len(DRIFT_FRACTIONS), week_count + 1, week_count + 2))
    system[:, :-1, :-2] = semivariances[:, :week_count, :week_count]
    system[:, :-1, -1] = semivariances[:, :week_count, week_count:].mean(axis=2)
    system[:, -1, -2] = 0
    weights = np.linalg.solve(system[..., :-1], system[..., -1:])[:, :-1, 0]
    contrasts = np.pad(-weights, [(0, 0), (0, HORIZON_WEEKS)], constant_values=1 / HORIZON_WEEKS)
    variances = -np.einsum("fs,fst,ft->f", contrasts, semivariances, contrasts)
    return weights.clip(MIN_WEEK_WEIGHT), variances
