"""The default estimator: each test location's baseline times a weighted index of the controls."""

import numpy as np
from scipy.linalg import lapack

from geoab_tasks.geo.data.arrays import (
    MAD_TO_STANDARD_DEVIATION,
    Floats,
    Ints,
    Mask,
    compute_median,
    divide_or_zero,
)
from geoab_tasks.geo.data.content_cache import cache_by_content
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow, Prediction
from geoab_tasks.geo.estimation.factors import FACTOR_COUNT
from geoab_tasks.geo.estimation.holdout import Holdout
from geoab_tasks.geo.estimation.noise import (
    EPSILON,
    NoiseModel,
    fit_noise_model,
    select_model_inputs,
)

HALF_WEIGHT_Z_SCORE = 4.0  # the robust z-score at which a control's variance is doubled
REWEIGHTING_ITERATIONS = 2  # after the first fit
MAX_NEWTON_ITERATIONS = 30
# The dual problem has one row per factor, and a last one for the sum of the weights.
_DUAL_TARGETS = np.append(np.zeros(FACTOR_COUNT), 1)
_DUAL_RIDGE = np.diag(1 - _DUAL_TARGETS)


class WeightedEstimator(Estimator):
    """The formulas are in docs/methods/geo.md."""

    def __init__(self, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._noise_models = _get_noise_model_cache(select_model_inputs(timeline))
        self._levels: dict[tuple[NoiseModel, int], Floats] = {}
        self._typical_totals = timeline.market_totals[:, None] * timeline.is_typical
        self._weekly_sums: dict[tuple[NoiseModel, int], Floats] = {}

    def get_noise_model(self, holdout: Holdout) -> NoiseModel:
        """Fit once per holdout: the search and every backtest share the model."""
        if holdout not in self._noise_models:
            self._noise_models[holdout] = fit_noise_model(
                self.timeline, holdout.evaluated_rows, holdout.held_out_rows
            )
        return self._noise_models[holdout]

    def predict_baselines(self, window: EvaluationWindow) -> Floats:
        """(rows, locations): each location's expected share of the market, from its history."""
        noise, rows = self._get_window_model(window), np.asarray(window.rows)
        if (key := (noise, window.history_stop)) not in self._levels:
            self._levels[key] = self._fit_levels(*key)
        seasonality = noise.weekday_seasonality[rows % self.timeline.rows_per_week]
        return np.asarray(self._levels[key] * seasonality)

    def predict(self, window: EvaluationWindow) -> Prediction:
        timeline, noise = self.timeline, self._get_window_model(window)
        is_counted = window.mask_counted_cells(timeline)
        controls = np.flatnonzero(window.is_control & (noise.shares > 0) & is_counted.any(axis=0))
        baselines = self.predict_baselines(window)
        is_counted[~(baselines * is_counted)[:, controls].any(axis=1)] = False
        sales, baselines = timeline.values[window.row_slice] * is_counted, baselines * is_counted

        test_volumes = baselines.sum(axis=0) * window.is_test
        test_loadings = noise.loadings @ test_volumes / max(float(test_volumes.sum()), EPSILON)
        weights = np.zeros(len(test_volumes))
        index, weights[controls] = _fit_control_index(
            sales[:, controls], baselines[:, controls], noise, controls, test_loadings
        )
        return Prediction(sales @ window.is_test, index * (baselines @ window.is_test), weights)

    def _get_window_model(self, window: EvaluationWindow) -> NoiseModel:
        later_rows = range(window.rows.start, len(self.timeline.values))
        return self.get_noise_model(window.holdout or Holdout(window.rows, later_rows))

    def _fit_levels(self, noise: NoiseModel, stop: int) -> Floats:
        """(locations,): the weighted market share on typical days of the weeks before `stop`."""
        week_count, first_row = divmod(stop, self.timeline.rows_per_week)
        if (key := (noise, first_row)) not in self._weekly_sums:
            self._weekly_sums[key] = self._sum_weeks(*key)
        weights = noise.drift.compute_week_weights(week_count)
        sales, exposures = np.einsum("wi,kwi->ki", weights, self._weekly_sums[key][:, :week_count])
        return divide_or_zero(sales, exposures).clip(0)

    def _sum_weeks(self, noise: NoiseModel, first_row: int) -> Floats:
        """(2, weeks from `first_row`, locations): typical days' sales, and their exposure."""
        timeline, step = self.timeline, self.timeline.rows_per_week
        week_count = (len(timeline.values) - first_row) // step
        sales, totals = (
            values[first_row : first_row + week_count * step].reshape(week_count, step, -1)
            for values in (timeline.typical_values, self._typical_totals)
        )
        seasonality = np.roll(noise.weekday_seasonality, -first_row, axis=0)
        return np.array([sales.sum(axis=1), np.einsum("wdi,di->wi", totals, seasonality)])


@cache_by_content
def _get_noise_model_cache(model_inputs: object) -> dict[Holdout, NoiseModel]:
    """Shared by the estimators of one history: those of several splits, or of a test's looks."""
    return {}


def _fit_control_index(
    sales: Floats, baselines: Floats, noise: NoiseModel, controls: Ints, test_loadings: Floats
) -> tuple[Floats, Floats]:
    """Return the controls' weighted ratio of sales to baseline, (days,), and their weights.

    The weights are refitted with an inflated variance for each control that is an outlier.
    """
    if not baselines.any():
        return np.zeros(len(sales)), np.zeros(len(controls))
    variances, shares = noise.idiosyncratic_variances[controls], noise.shares[controls]
    unit = variances.min()  # keeps the equations well conditioned
    exposures = (noise.loadings[:, controls] - test_loadings[:, None]) / np.sqrt(unit)
    variances = variances / unit
    constraints = np.concatenate([exposures, np.ones((1, len(controls)))])
    totals, deviations = sales.sum(axis=0).clip(0), np.sqrt(noise.variances[controls])
    is_trading = baselines.any(axis=0)

    def fit_index(variances: Floats, is_active: Mask) -> tuple[Floats, Floats]:
        weights = _minimize_variance(constraints, variances, is_active)
        # EPSILON defines the index on days when every control with a positive weight is closed.
        coefficients = (weights + EPSILON) / shares
        return divide_or_zero(sales @ coefficients, baselines @ coefficients), weights

    index, weights = fit_index(variances, np.ones(len(controls), dtype=bool))
    for _ in range(REWEIGHTING_ITERATIONS):
        residuals = _standardize_errors(totals, index @ baselines, deviations)
        robust_scale = MAD_TO_STANDARD_DEVIATION * compute_median(residuals[is_trading]) + EPSILON
        z_scores = np.minimum(residuals / robust_scale, 100)
        variance_inflation = 1 + np.square((z_scores / HALF_WEIGHT_Z_SCORE) ** 2)
        index, weights = fit_index(variances * variance_inflation, weights > 0)
    return index, weights


def _standardize_errors(observed: Floats, expected: Floats, deviations: Floats) -> Floats:
    """Absolute z-scores on the scale of square roots, where a small count is nearly symmetric."""
    ratios = divide_or_zero(observed, expected)
    return np.asarray(2 * np.abs(np.sqrt(ratios) - 1) * (expected > 0) / deviations)


def _minimize_variance(constraints: Floats, variances: Floats, is_active: Mask) -> Floats:
    """Minimise |exposures @ w|² + variances @ w² over the simplex, by Newton's method on the dual.

    `constraints` is the exposures, and a last row of ones. The dual has one unknown per row, so
    the cost is linear in the number of controls. `is_active` guesses which weights are positive.
    """
    scaled = constraints / variances
    for _ in range(MAX_NEWTON_ITERATIONS):
        hessian = _DUAL_RIDGE + (scaled * is_active) @ constraints.T
        # `np.linalg.solve` takes three times as long for so small a system.
        multipliers, status = lapack.dgesv(hessian, _DUAL_TARGETS)[2:]
        if status:
            raise np.linalg.LinAlgError(f"The control weights' dual is singular: status={status}.")
        weights = multipliers @ scaled
        was_active, is_active = is_active, weights > 0
        if not np.count_nonzero(is_active != was_active):
            break
    return np.asarray(weights * is_active / (weights @ is_active))
