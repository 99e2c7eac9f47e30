"""Checks a lift against the other estimators, and without each influential location."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from geoab_tasks.choices import EstimatorName
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.arrays import Floats, Mask
from geoab_tasks.geo.estimation.backtest import Contrast, measure_errors
from geoab_tasks.geo.estimation.distribution import ErrorDistribution
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow, Prediction
from geoab_tasks.geo.estimation.registry import ESTIMATORS

# Without synthetic_did, which would repeat the vote of synthetic_control.
REFERENCE_METHODS: tuple[EstimatorName, ...] = ("weighted", "tbr", "synthetic_control")
MAX_DISAGREEMENT_Z_SCORE = 3.0
MIN_DISAGREEING_ESTIMATORS = 2  # on the same side, to block
MAX_CONTROL_INFLUENCE = 2.5  # standard errors
INFLUENTIAL_COUNT = 4  # locations tried per arm
MIN_LOCATIONS_TO_OMIT_ONE = 3


def cross_check_lift(
    estimator: Estimator,
    contrast: Contrast,
    window: EvaluationWindow,
    prediction: Prediction,
    distribution: ErrorDistribution,
) -> list[Diagnostic]:
    """Diagnose a lift that other estimators contradict, or that one location determines."""
    others: dict[str, tuple[Estimator, float]] = {}
    for name in REFERENCE_METHODS:
        if (estimator_class := ESTIMATORS[name]) is not type(estimator):
            other = estimator_class(estimator.timeline)
            if (other_prediction := other.predict(window)).is_defined:
                others[name] = other, other_prediction.relative_lift
    checker = _CrossChecker(estimator, contrast, window, prediction, distribution.two_sided, others)
    return [
        *checker.compare_estimators(),
        *checker.check_controls(),
        *checker.check_test_locations(),
    ]


@dataclass(frozen=True, eq=False)
class _CrossChecker:
    estimator: Estimator
    contrast: Contrast
    window: EvaluationWindow
    prediction: Prediction
    distribution: ErrorDistribution
    others: dict[str, tuple[Estimator, float]]  # each other estimator with its lift, by name

    def compare_estimators(self) -> Iterator[Diagnostic]:
        """Block if the other estimators differ on the same side, beyond their errors."""
        standard_error, gaps = self.distribution.standard_error, {}
        for name, (other, lift) in self.others.items():
            gap = self._compute_gap(lift)
            if abs(gap) < MAX_DISAGREEMENT_Z_SCORE * standard_error:
                continue  # within this estimator's error alone, so the other needs no backtests
            try:
                errors = measure_errors(other, self.contrast, len(self.window.rows))
            except DataError:
                continue
            gap_error = math.hypot(errors.distribution.standard_error, standard_error)
            if abs(gap) >= MAX_DISAGREEMENT_Z_SCORE * gap_error:
                gaps[name] = gap
        if gaps:
            is_blocking = abs(np.sign(list(gaps.values())).sum()) >= MIN_DISAGREEING_ESTIMATORS
            listed = " and ".join(f"{gap:+.1%} by {name}" for name, gap in gaps.items())
            message = f"Other estimators differ from this lift beyond their errors: {listed}."
            yield self._diagnose("estimators_disagree", is_blocking, message)

    def check_controls(self) -> Iterator[Diagnostic]:
        """Block if one control moves the lift far, and away from the other estimators' lifts."""
        other_gap = sum(self._compute_gap(lift) for _, lift in self.others.values())
        for column in self._select_largest(self.prediction.weights, self.window.is_control):
            gap = self._compute_gap(self._measure_without(column))
            if abs(gap) > MAX_CONTROL_INFLUENCE * self.distribution.standard_error:
                is_misleading = other_gap / gap > 0.5 * len(self.others)
                message = f"Without this control the lift changes by {gap:+.1%}, " + (
                    "as the other estimators confirm."
                    if is_misleading
                    else "but the other estimators are nearer to the lift with it."
                )
                yield self._diagnose("influential_control", is_misleading, message, column)

    def check_test_locations(self) -> Iterator[Diagnostic]:
        """Name a test location without which there is no clear effect. It still counts in full."""
        timeline, lift = self.estimator.timeline, self.prediction.relative_lift
        alpha = self.contrast.split.alpha
        if self.distribution.compute_p_value(lift) >= alpha:
            return
        residuals = (timeline.values - timeline.expected)[self.window.row_slice]
        gaps = (residuals * self.window.mask_counted_cells(timeline)).sum(axis=0)
        for column in self._select_largest(gaps * np.sign(lift), self.window.is_test):
            remaining_lift = self._measure_without(column)
            is_significant = self.distribution.compute_p_value(remaining_lift) < alpha
            if remaining_lift / lift < 0.5 and not is_significant:
                message = (
                    "Most of the gap is in this test location; the others show no clear effect."
                )
                yield self._diagnose("concentrated_effect", False, message, column)

    def _compute_gap(self, other_lift: float) -> float:
        """The relative difference of two predictions, on the scale of the standard error."""
        lift = self.prediction.relative_lift
        return (other_lift - lift) / max(1 + lift, 1 + other_lift, 1e-9)

    def _measure_without(self, column: int) -> float:
        is_kept = np.arange(len(self.window.is_test)) != column
        is_test, is_control = self.window.is_test & is_kept, self.window.is_control & is_kept
        window = replace(self.window, is_test=is_test, is_control=is_control)
        return self.estimator.predict(window).relative_lift

    def _select_largest(self, scores: Floats, is_member: Mask) -> list[int]:
        is_counted = self.window.mask_counted_cells(self.estimator.timeline).any(axis=0)
        columns = np.flatnonzero(is_member & is_counted)
        count = INFLUENTIAL_COUNT if len(columns) >= MIN_LOCATIONS_TO_OMIT_ONE else 0
        return list(columns[np.argsort(-scores[columns], kind="stable")[:count]])

    def _diagnose(self, code: str, is_blocking: bool, message: str, *columns: int) -> Diagnostic:
        timeline, rows = self.estimator.timeline, self.window.rows
        location_ids = tuple(timeline.location_ids[column] for column in columns)
        dates = timeline.to_date(rows[0]), timeline.to_last_date(rows[-1])
        return Diagnostic(
            code, "blocking" if is_blocking else "info", message, location_ids, *dates
        )
