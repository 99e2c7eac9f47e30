"""Each test location's share of the counterfactual, with an interval from its own backtests.

The formulas are in docs/methods/rollouts.md.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from scipy.special import stdtrit

from geoab_tasks.geo.data.arrays import Floats, Mask, divide_or_zero
from geoab_tasks.geo.estimation.counting import estimate_event_size
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow
from geoab_tasks.geo.estimation.holdout import (
    can_evaluate,
    limit_placebo_rows,
    plan_holdouts,
)
from geoab_tasks.geo.estimation.waves import Rollout
from geoab_tasks.geo.estimation.weighted import WeightedEstimator

NEIGHBOR_COUNT = 21  # locations of similar volume, whose median variance is a location's prior
PRIOR_DEGREES_OF_FREEDOM = 4
CROSSOVER_EVENTS = 100  # errors are modelled as counting noise below this, and as relative above
ANSCOMBE_OFFSET = 3 / 8  # events
MAX_MARGIN = 5  # a factor of over 20,000; keeps a very noisy location's bounds finite


@dataclass(frozen=True)
class _Transform:
    """Stabilises the variance of a total: a square root for few events, a logarithm for many."""

    event_size: float  # the variance-to-mean ratio of counting noise; about 1 for orders

    def apply(self, totals: Floats) -> Floats:
        events = totals.clip(0) / self.event_size + ANSCOMBE_OFFSET
        return np.asarray(np.arcsinh(np.sqrt(events / CROSSOVER_EVENTS)))

    def compute_bounds(self, totals: Floats, margins: Floats) -> Floats:
        """(2, locations): the totals that are `margins` below and above, once transformed."""
        transformed = self.apply(np.abs(totals)) + np.outer([-1, 1], margins.clip(max=MAX_MARGIN))
        events = CROSSOVER_EVENTS * np.sinh(transformed.clip(0)) ** 2 - ANSCOMBE_OFFSET
        return np.asarray(events.clip(0) * self.event_size + 2 * totals.clip(max=0))

    def compute_min_variances(self, totals: Floats, relative_error: float) -> Floats:
        """The transformed variance of counting noise or of `relative_error`, if that is larger."""
        events = totals.clip(0) / self.event_size
        dispersions = np.maximum(1, events * relative_error**2)
        return np.asarray(dispersions / (4 * (events + CROSSOVER_EVENTS)))


def measure_location_lifts(
    estimator: Estimator,
    window: EvaluationWindow,
    rollout: Rollout,
    uncompared: Floats,
    *,
    total_predicted: float,
    standard_error: float,
    confidence_level: float,
) -> pd.DataFrame:
    """Return `Lift.locations`. `estimator` predicts one wave at a time.

    `uncompared`, (locations,), is the sales that count but have no control. `total_predicted` and
    the relative `standard_error` are the whole test's.
    """
    timeline = estimator.timeline
    model = _LocationModel(estimator, window)
    observed, predicted, margins = np.zeros((3, len(uncompared)))
    for wave in rollout.split_window(window):
        wave_observed, wave_predicted = model.predict_totals(wave)
        variances, degrees_of_freedom = model.measure_variances(wave)
        min_variances = model.transform.compute_min_variances(wave_predicted, standard_error)
        quantile = stdtrit(degrees_of_freedom, (1 + confidence_level) / 2)
        observed += wave_observed * wave.is_test
        predicted += wave_predicted * wave.is_test
        is_measured = wave.is_test & wave.mask_counted_cells(timeline).any(axis=0)
        margins += quantile * np.sqrt(np.maximum(variances, min_variances)) * is_measured

    # Uncompared sales take their location's own lift, scaled so that the total is unchanged.
    shares = uncompared * np.where(observed > 0, divide_or_zero(predicted, observed), 1)
    shares = divide_or_zero(np.abs(shares), np.abs(shares).sum(keepdims=True))
    observed, predicted = (
        observed + uncompared,
        predicted + shares * (total_predicted - predicted.sum()),
    )

    divisor = np.where(predicted > 0, predicted, np.nan)
    lift_low, lift_high = model.transform.compute_bounds(observed, margins) / divisor - 1
    untreated_low, untreated_high = model.transform.compute_bounds(predicted, margins)
    frame = pd.DataFrame(
        {
            "location_id": timeline.location_ids,
            "start": [timeline.to_date(timeline.start_row + offset) for offset in rollout.offsets],
            "observed": observed,
            "predicted": predicted,
            "lift": observed / divisor - 1,
            "lift_low": lift_low,
            "lift_high": lift_high,
            "incremental": observed - predicted,
            "incremental_low": observed - untreated_high,
            "incremental_high": observed - untreated_low,
        }
    )
    return frame[rollout.has_started].reset_index(drop=True)


class _LocationModel:
    """Divides an estimator's prediction among locations in proportion to their baselines."""

    def __init__(self, estimator: Estimator, window: EvaluationWindow) -> None:
        self._estimator, self._window = estimator, window
        self._timeline = timeline = estimator.timeline
        self._weighted = (
            estimator if isinstance(estimator, WeightedEstimator) else WeightedEstimator(timeline)
        )
        self.transform = _Transform(estimate_event_size(timeline))

    def predict_totals(self, window: EvaluationWindow) -> tuple[Floats, Floats]:
        """(locations,) each: observed and predicted. Controls are predicted like test locations."""
        is_counted = window.mask_counted_cells(self._timeline)
        # A control's outliers count here, as a test location's would.
        is_compared = is_counted[:, window.is_control].any(axis=1, keepdims=True)
        is_open = self._timeline.is_open[window.row_slice] & is_compared
        is_counted = np.where(window.is_control, is_open, is_counted)
        prediction = self._estimator.predict(window)
        is_counted[(prediction.observed == 0) & (prediction.predicted == 0)] = False
        baselines = self._weighted.predict_baselines(window) * is_counted
        # On a row where the test arm has no baseline, its locations share the prediction equally.
        has_baseline = (baselines @ window.is_test > 0)[:, None]
        baselines = np.where(has_baseline, baselines, is_counted & window.is_test)
        index = divide_or_zero(prediction.predicted, baselines @ window.is_test)
        return (self._timeline.values[window.row_slice] * is_counted).sum(axis=0), index @ baselines

    def measure_variances(self, wave: EvaluationWindow) -> tuple[Floats, float]:
        """Return each location's transformed error variance, and its degrees of freedom."""
        placebos = self._build_placebo_windows(wave)
        totals = np.reshape([*map(self.predict_totals, placebos)], (-1, 2, len(wave.is_test)))
        observed, predicted = totals[:, 0], totals[:, 1]
        is_defined = predicted > 0
        squares = (self.transform.apply(observed) - self.transform.apply(predicted)) ** 2
        counts = is_defined.sum(axis=0).astype(float)
        variances = divide_or_zero((squares * is_defined).sum(axis=0), counts)
        priors = _compute_priors(
            variances, divide_or_zero(predicted.sum(axis=0), counts), counts > 0
        )

        # Satterthwaite's approximation for weekly placebo tests that overlap.
        row_count = len(placebos[0].rows) if placebos else len(wave.rows)
        independent_counts = counts * min(1.5 * self._timeline.rows_per_week / row_count, 1)
        weights = independent_counts / (independent_counts + PRIOR_DEGREES_OF_FREEDOM)
        growth = len(wave.rows) / row_count  # as a random walk, beyond the placebo tests' length
        return (
            growth * (weights * variances + (1 - weights) * priors),
            float(np.median(independent_counts[wave.is_test])) + PRIOR_DEGREES_OF_FREEDOM,
        )

    def _build_placebo_windows(self, wave: EvaluationWindow) -> list[EvaluationWindow]:
        """Weekly copies of `wave` in the history, in which its locations have the same gaps."""
        timeline, test_row_count = self._timeline, len(self._window.rows)
        span = limit_placebo_rows(timeline, test_row_count)
        row_count = min(len(wave.rows), span)
        is_idle = ~timeline.is_present[wave.row_slice, None]
        is_included: Mask = wave.mask_counted_cells(timeline) | ~wave.is_test
        is_included = (
            is_included if row_count == len(wave.rows) else (is_included | is_idle)[-span:]
        )
        windows = {}
        # The whole test's holdouts, whose noise models its backtests have already fitted.
        for holdout in plan_holdouts(timeline, test_row_count):
            for stop in holdout.evaluated_rows[span - 1 :: timeline.rows_per_week]:
                rows = range(stop + 1 - row_count, stop + 1)
                if can_evaluate(timeline, rows, rows.start):
                    window = replace(wave, rows=rows, history_stop=rows.start, holdout=holdout)
                    windows[rows] = replace(window, is_included=is_included)
        return list(windows.values())


def _compute_priors(variances: Floats, volumes: Floats, is_known: Mask) -> Floats:
    """The median variance at each location's volume, over both arms; the largest if unknown."""
    columns = np.flatnonzero(is_known)[np.argsort(volumes[is_known], kind="stable")]
    priors = np.full(len(variances), variances.max())
    size = max(min(NEIGHBOR_COUNT, len(columns)), 1)
    priors[columns] = median_filter(variances[columns], size, mode="reflect")
    return priors
