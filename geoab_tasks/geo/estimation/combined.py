"""The `auto` method: a mean of the other estimators, weighted by their backtests."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from geoab_tasks.choices import EstimatorName
from geoab_tasks.geo.data.arrays import Floats, divide_or_zero
from geoab_tasks.geo.estimation.backtest import MIN_STANDARD_ERROR, Contrast, build_placebo_windows
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow, Prediction
from geoab_tasks.geo.estimation.holdout import limit_placebo_rows

# Relative to each other estimator. A history has too few independent backtests to outweigh the
# default estimator's record, unless they differ clearly.
DEFAULT_ESTIMATOR_PRIOR = 4.0


class CombinedEstimator(Estimator):
    """A placebo test is weighted without the backtests that overlap it, so errors include the
    choice. A real test takes the split's frozen weights, if it has any.
    """

    def __init__(self, members: Mapping[EstimatorName, Estimator], contrast: Contrast) -> None:
        super().__init__(members["weighted"].timeline)
        self._members, self._contrast = members, contrast
        self._predictions: dict[tuple[object, ...], list[Prediction]] = {}

    def choose_weights(self, hidden_rows: range = range(0)) -> dict[EstimatorName, float]:
        """Weights proportional to a prior over the squared mean square of the backtests' errors."""
        first_rows, stop_rows, errors = self._backtests
        is_visible = (stop_rows <= hidden_rows.start) | (first_rows >= hidden_rows.stop)
        squares = (errors[is_visible] ** 2).sum(axis=0) + MIN_STANDARD_ERROR**2
        priors = [DEFAULT_ESTIMATOR_PRIOR if name == "weighted" else 1 for name in self._members]
        weights = priors * (squares.min() / squares) ** 2
        return dict(zip(self._members, (weights / weights.sum()).tolist(), strict=True))

    def predict(self, window: EvaluationWindow) -> Prediction:
        weights_by_name = self._contrast.split.estimator_weights
        if window.rows.start < self.timeline.start_row or not weights_by_name:
            weights_by_name = self.choose_weights(window.rows)
        predictions = self._predict_members(window)
        reference = predictions[list(self._members).index("weighted")]
        weights = np.array([weights_by_name.get(name, 0.0) for name in self._members])
        weights *= [prediction.is_defined for prediction in predictions]
        weights = divide_or_zero(weights, weights.sum())
        # The members may count different rows; where one has no prediction, the default's stands.
        predicted = [
            np.where(prediction.predicted != 0, prediction.predicted, reference.predicted)
            for prediction in predictions
        ]
        is_counted = (reference.observed != 0) | (reference.predicted != 0)
        control_weights = weights @ np.array([prediction.weights for prediction in predictions])
        return replace(
            reference, predicted=weights @ predicted * is_counted, weights=control_weights
        )

    @cached_property
    def _backtests(self) -> tuple[Floats, Floats, Floats]:
        """Each placebo test's first row and stop row, and its errors: (tests, members)."""
        timeline, contrast = self.timeline, self._contrast
        planned_rows = timeline.to_row_count(contrast.split.duration_days)
        windows = build_placebo_windows(
            timeline, contrast, limit_placebo_rows(timeline, planned_rows)
        )
        errors = [
            [prediction.relative_lift if prediction.is_defined else 1 for prediction in predictions]
            for predictions in map(self._predict_members, windows)
        ]
        bounds = np.array([(window.rows.start, window.rows.stop) for window in windows], float)
        first_rows, stop_rows = bounds.reshape(-1, 2).T
        return first_rows, stop_rows, np.reshape(errors, (-1, len(self._members)))

    def _predict_members(self, window: EvaluationWindow) -> list[Prediction]:
        """Cached, as the calibration repeats the placebo tests from which weights are chosen."""
        masks = np.packbits(np.vstack([window.is_test, window.mask_counted_cells(self.timeline)]))
        key = window.rows, window.history_stop, window.holdout, masks.tobytes()
        if key not in self._predictions:
            self._predictions[key] = [member.predict(window) for member in self._members.values()]
        return self._predictions[key]
