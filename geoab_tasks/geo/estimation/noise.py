"""A factor model of the errors in predicting each location's share of the market."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, compute_quantile
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.drift import Drift, build_share_regression, fit_drift
from geoab_tasks.geo.estimation.factors import compute_principal_components
from geoab_tasks.geo.estimation.share_history import weight_history

LAG_WEEKS = (2, 4, 8)
LAST_YEAR_WEIGHT = 0.3  # relative to the weekly changes, and to the daily residuals
# Each variance is shrunk towards that of similar locations, and the covariance towards its
# diagonal, as by a prior worth this many weeks of history.
PRIOR_WEEKS = 52
# A dense location's variance is blended, in logarithms, with its unscreened variances: those of
# its changes, of its rows, and of last year's change. Incidents predict later errors.
OBSERVED_WEIGHT = 0.4
OBSERVED_EXPONENTS = (0.65, 0.2, 0.15)
MIN_DRIFT_SHARE = 0.2  # of the error variance
EPSILON = 1e-12


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Relative errors have covariance `loadings.T @ loadings + diag(idiosyncratic_variances)`."""

    shares: Floats  # (locations,); 0 for a location without sales
    weekday_seasonality: Floats  # (rows_per_week, locations): each weekday's share over the mean
    drift: Drift
    loadings: Floats  # (FACTOR_COUNT, locations)
    idiosyncratic_variances: Floats  # (locations,)
    hidden_variances: Floats  # (locations,): of the drift that counting noise hides from factors
    # (locations,): on the idiosyncratic variance in the test arm, where incidents count in full.
    test_multipliers: Floats

    @cached_property
    def variances(self) -> Floats:
        return np.asarray(self.idiosyncratic_variances + (self.loadings**2).sum(axis=0))


def select_model_inputs(timeline: Timeline) -> list[object]:
    """All that `fit_noise_model` reads of `timeline`, which is nothing of the test window."""
    matrices = timeline.values, timeline.imputed_values, timeline.is_open, timeline.order_counts
    history = [matrix[: timeline.start_row] for matrix in matrices if matrix is not None]
    return [timeline.period_days, *history]


def fit_noise_model(timeline: Timeline, target_rows: range, held_out_rows: range) -> NoiseModel:
    """Fit on the weeks of history outside `held_out_rows`, weighting those near `target_rows`."""
    history = weight_history(timeline, target_rows, held_out_rows)
    levels, shares = history.levels, history.shares
    shrinkage = PRIOR_WEEKS / (PRIOR_WEEKS + min(len(levels), PRIOR_WEEKS))

    # Variances of changes: over one week, over LAG_WEEKS, and from counting noise alone.
    changes, residuals = history.compute_changes(levels, LAG_WEEKS), history.compute_residuals()
    weekly_variances = _sum_squares(history.compute_changes(levels, [1]))
    row_variances = _sum_squares(residuals) if len(residuals) else weekly_variances
    screened_variances = _sum_squares(changes)
    change_variances = screened_variances if len(changes) else row_variances
    variance_ratio = compute_quantile(change_variances / row_variances, shares > 0, 0.5)
    change_variances, weekly_variances = (
        _shrink_variances(variances, row_variances, shares, shrinkage)
        for variances in (change_variances, weekly_variances)
    )
    counting_variances = 2 * history.compute_counting_variances()
    weekly_variances = _pool_counting_noise(weekly_variances, counting_variances, shares)
    counting_shares = (counting_variances / change_variances).clip(0, 1)

    # Variances of the prediction error, given each location's best baseline.
    weeks = np.flatnonzero(history.is_training)
    drift = fit_drift(levels[weeks], weeks, shares, counting_shares)
    variances = weekly_variances / 2 * drift.error_variances
    last_year = history.compute_last_year_change(target_rows)
    unscreened_variances = _sum_squares(history.compute_changes(history.raw_levels, LAG_WEEKS))
    seasonal_variances = _sum_squares(last_year) + LAST_YEAR_WEIGHT * screened_variances
    observed_variances = np.array([unscreened_variances, row_variances, seasonal_variances])
    variances = _blend_variances(variances, observed_variances, counting_shares, shares)
    test_multipliers = (unscreened_variances / screened_variances) ** ((1 - counting_shares) / 2)
    hidden_variances = variances * (1 - counting_shares).clip(MIN_DRIFT_SHARE) * counting_shares

    # Their division into factors and the rest.
    samples = np.vstack(
        [changes, np.sqrt(variance_ratio) * residuals, np.sqrt(LAST_YEAR_WEIGHT) * last_year]
    )
    samples *= np.sqrt((1 - counting_shares) / change_variances)
    loadings = np.sqrt((1 - shrinkage) * variances) * compute_principal_components(samples)
    idiosyncratic = np.maximum(variances - (loadings**2).sum(axis=0), shrinkage * variances)
    # A location that has closed for weeks may do so again, independently of every factor.
    closures = history.compute_changes(timeline.is_open_by_week.astype(float), LAG_WEEKS)
    idiosyncratic += (closures**2).sum(axis=0) * variances / change_variances
    # Counting noise hides weekly changes, but not a trend over the whole history.
    trend = (weeks - weeks.sum() / max(len(weeks), 1)) @ levels[weeks] / np.sqrt(change_variances)
    trend *= np.sqrt(hidden_variances / (trend**2 @ shares + EPSILON))
    return NoiseModel(
        shares,
        history.weekday_seasonality,
        drift,
        compute_principal_components(np.vstack([loadings, trend]), shares),
        np.where(shares > 0, idiosyncratic, 1 / EPSILON),
        hidden_variances,
        test_multipliers,
    )


def _pool_counting_noise(variances: Floats, counting_variances: Floats, shares: Floats) -> Floats:
    """Variances differ by chance as far as they are counting noise, and none is less than that."""
    typical = np.exp(build_share_regression(shares)(np.log(variances)))
    pooled = variances * (typical / variances) ** (counting_variances / variances).clip(0, 1)
    return np.asarray(pooled.clip(counting_variances))


def _blend_variances(
    variances: Floats, observed_variances: Floats, counting_shares: Floats, shares: Floats
) -> Floats:
    """Move `variances` towards the rows of `observed_variances`, relative to the market's mean."""
    log_ratios = (OBSERVED_EXPONENTS @ np.log(observed_variances) - np.log(variances)) * (
        shares > 0
    )
    weights = OBSERVED_WEIGHT * (1 - counting_shares)
    return np.asarray(variances * np.exp(weights * (log_ratios - log_ratios @ shares)))


def _sum_squares(samples: Floats) -> Floats:
    return np.asarray(np.einsum("si,si->i", samples, samples) + EPSILON)


def _shrink_variances(
    variances: Floats, daily_variances: Floats, shares: Floats, shrinkage: float
) -> Floats:
    """Shrink towards a log-linear regression of the variance on share and daily variance."""
    has_sales = shares > 0
    regressors = np.column_stack(
        [np.ones(len(shares)), np.log(shares + EPSILON), np.log(daily_variances)]
    )
    coefficients = np.linalg.lstsq(regressors[has_sales], np.log(variances[has_sales]))[0]
    fitted = np.exp(regressors @ coefficients, out=variances.copy(), where=has_sales)
    return np.asarray((1 - shrinkage) * variances + shrinkage * fitted)
