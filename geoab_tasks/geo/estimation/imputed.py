"""Adapts an estimator that needs complete series to a timeline with closures and gaps."""

from abc import abstractmethod

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Mask, divide_or_zero
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow, Prediction


class ImputedEstimator(Estimator):
    """Fits on imputed series, then scales the prediction down to the cells that count."""

    @abstractmethod
    def predict_total(
        self, history: Floats, during: Floats, is_test: Mask, is_control: Mask
    ) -> tuple[Floats, Floats]:
        """Return the whole test arm's untreated total, (days,), and weights, (locations,).

        `history` and `during` are (days, locations). Neither arm is empty.
        """

    def predict(self, window: EvaluationWindow) -> Prediction:
        timeline = self.timeline
        is_counted = window.mask_counted_cells(timeline)
        is_used = is_counted.any(axis=0)
        is_test, is_control = window.is_test & is_used, window.is_control & is_used
        values, expected = timeline.values[window.row_slice], timeline.expected[window.row_slice]
        if not (is_test.any() and is_control.any()):
            return Prediction(np.zeros(len(values)), np.zeros(len(values)), np.zeros(len(is_test)))
        history_rows = np.flatnonzero(timeline.is_present[: window.history_stop])
        predicted, weights = self.predict_total(
            timeline.imputed_values[history_rows],
            np.where(is_counted, values, expected),
            is_test,
            is_control,
        )
        is_counted, expected = is_counted & is_test, expected * is_test
        lost_share = divide_or_zero((expected * ~is_counted).sum(axis=1), expected.sum(axis=1))
        predicted = predicted * (1 - lost_share) * is_counted.any(axis=1)
        return Prediction((values * is_counted).sum(axis=1), predicted, weights)
