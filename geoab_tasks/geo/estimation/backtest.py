"""Measures an estimator's error on placebo tests: windows of the history without treatment."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.arrays import Floats, Ints, Mask, divide_or_zero
from geoab_tasks.geo.data.panel import build_membership_mask
from geoab_tasks.geo.data.split import CONTROL, UNASSIGNED, Split
from geoab_tasks.geo.data.timeline import YEAR_DAYS, Timeline
from geoab_tasks.geo.estimation.counting import compute_counting_variances
from geoab_tasks.geo.estimation.distribution import ErrorDistribution
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow
from geoab_tasks.geo.estimation.holdout import (
    Holdout,
    can_evaluate,
    limit_placebo_rows,
    list_placebo_origins,
    plan_holdouts,
)

MIN_STANDARD_ERROR = 1e-9  # synthetic data can be fitted exactly
LOW_DEGREES_OF_FREEDOM = 6
MAX_PLACEBO_Z_SCORE = 3.0
WINSORIZING_ITERATIONS = 20
MAX_GROWTH = 3  # of last year's counting variance over the real test's


@dataclass(frozen=True)
class Backtest:
    """One placebo test. `error` is its estimated lift, as a fraction."""

    start: dt.date
    end: dt.date
    error: float


@dataclass(frozen=True, eq=False)
class BacktestErrors:
    backtests: tuple[Backtest, ...]
    distribution: ErrorDistribution
    standard_errors: Floats  # (days,): of the lift up to each day of the window
    last_year_error: float | None
    diagnostics: tuple[Diagnostic, ...]

    def widen(self, standard_error: float) -> Self:
        """Add an independent error to that of the whole window, and to each day's in proportion."""
        widened = self.standard_errors * np.hypot(1, standard_error / self.standard_errors[-1])
        distribution = replace(self.distribution, standard_error=float(widened[-1]))
        return replace(self, standard_errors=widened, distribution=distribution)


@dataclass(frozen=True)
class Contrast:
    """What is compared: one cell of `split` (None for all cells) with its untreated controls."""

    split: Split
    cell: int | None = None
    contaminated_ids: Collection[str] = ()  # treated by another experiment, so not controls

    def build_masks(self, timeline: Timeline, arms: Ints | None = None) -> tuple[Mask, Mask]:
        """Return is_test and is_control. `arms` replaces the split's own arm numbers."""
        arms = self.list_arms(timeline) if arms is None else arms
        is_test = arms > CONTROL if self.cell is None else arms == self.cell
        is_contaminated = build_membership_mask(timeline.location_ids, self.contaminated_ids)
        return is_test, (arms == CONTROL) & ~is_contaminated

    def list_arms(self, timeline: Timeline) -> Ints:
        """Return the arm number of each of the timeline's locations."""
        groups = enumerate((self.split.control_locations, *self.split.cells))
        arm_by_id = {location_id: arm for arm, group in groups for location_id in group}
        return np.array([arm_by_id.get(key, UNASSIGNED) for key in timeline.location_ids])


def measure_errors(
    estimator: Estimator,
    contrast: Contrast,
    row_count: int,
    *,
    stale_rows: int = 0,
    wait_days: int = 0,
    is_included: Mask | None = None,
) -> BacktestErrors:
    """Backtest a test of `row_count` rows that starts `wait_days` after the timeline's start.

    The real test's history ends `stale_rows` before it. `is_included`, (days, locations), marks
    its cells that count, so that each placebo test loses the same data.

    Raises DataError if no placebo test has a prediction.
    """
    timeline, split = estimator.timeline, contrast.split
    placebo_rows = limit_placebo_rows(timeline, row_count)
    windows, cumulative_sums = [], []
    for window in build_placebo_windows(timeline, contrast, placebo_rows, stale_rows):
        if placebo_rows == row_count:  # a shorter window's error is scaled up, which covers gaps
            window = replace(window, is_included=is_included)
        prediction = estimator.predict(window)
        if prediction.is_defined:
            windows.append(window)
            residuals = prediction.observed - prediction.predicted
            cumulative_sums.append(np.cumsum([residuals, prediction.predicted], axis=1))
    if not windows:
        raise DataError(
            f"daily has no {placebo_rows * timeline.period_days} days before "
            f"start={timeline.to_date(timeline.start_row)} on which both arms have sales and a "
            "week of history, so no backtest is possible."
        )

    residuals, predicted = np.stack(cumulative_sums, axis=1)
    errors = divide_or_zero(residuals, predicted)
    planned_rows = range(timeline.start_row, timeline.start_row + placebo_rows)
    planned = EvaluationWindow(*contrast.build_masks(timeline), planned_rows, timeline.start_row)
    counting_variances = compute_counting_variances(timeline, [*windows, planned])
    rms_errors = _estimate_standard_errors(errors, predicted > 0, counting_variances)
    # Beyond the placebo tests' length, assume the worst case: errors grow as a random walk.
    growth = np.sqrt(np.arange(placebo_rows + 1, row_count + 1) / placebo_rows)
    standard_errors = np.append(rms_errors, rms_errors[-1] * growth).clip(MIN_STANDARD_ERROR)
    standard_errors *= split.calibration.standard_error_multiplier if split.calibration else 1
    distribution = ErrorDistribution(
        float(standard_errors[-1]), _compute_degrees_of_freedom(windows), split.alternative
    )
    backtests = tuple(
        Backtest(
            timeline.to_date(window.rows[0]), timeline.to_last_date(window.rows[-1]), float(error)
        )
        for window, error in zip(windows, errors[:, -1], strict=True)
    )
    diagnostics = _diagnose_history(timeline, row_count, distribution)
    result = BacktestErrors(backtests, distribution, standard_errors, None, diagnostics)
    first_row = timeline.start_row + timeline.to_row_count(wait_days - YEAR_DAYS)
    return _add_last_year_error(
        result, estimator, contrast, range(first_row, first_row + row_count), counting_variances[-1]
    )


def _estimate_standard_errors(errors: Floats, is_known: Mask, counting_variances: Floats) -> Floats:
    """(rows,), from the placebo tests' cumulative `errors`, (tests, rows).

    Each is rescaled from its own counting variance to the real test's, which is the last one.
    """
    placebo_variances, min_variance = counting_variances[:-1], counting_variances[-1]
    excess = max(float(np.mean(errors[:, -1] ** 2 - placebo_variances)), MIN_STANDARD_ERROR**2)
    scales = np.sqrt((min_variance + excess) / (placebo_variances + excess))
    rms_errors = _compute_rms_errors(errors * scales[:, None], is_known.sum(axis=0))
    return np.asarray(rms_errors.clip(np.sqrt(min_variance)))


def _compute_rms_errors(errors: Floats, counts: Ints) -> Floats:
    """An outlier is winsorised, as screening would stop it in a real test."""
    mean_squares = np.full(len(counts), np.inf)
    for _ in range(WINSORIZING_ITERATIONS):
        squares = np.minimum(errors**2, MAX_PLACEBO_Z_SCORE**2 * mean_squares)
        mean_squares = divide_or_zero(squares.sum(axis=0), counts.astype(float))
    return np.asarray(np.sqrt(mean_squares))


def _add_last_year_error(
    errors: BacktestErrors,
    estimator: Estimator,
    contrast: Contrast,
    rows: range,
    counting_variance: float,
) -> BacktestErrors:
    """Run a placebo test on `rows`. A season may repeat, so what exceeds chance is added.

    A sparse market that has since outgrown those weeks showed its launch in them, not its season.
    """
    timeline = estimator.timeline
    if rows.stop > timeline.start_row or not can_evaluate(timeline, rows, rows.start):
        return errors
    window = EvaluationWindow(
        *contrast.build_masks(timeline), rows, rows.start, Holdout(rows, rows)
    )
    max_variance = max(MAX_GROWTH * counting_variance, errors.distribution.standard_error**2)
    prediction = estimator.predict(window)
    if not prediction.is_defined or compute_counting_variances(timeline, [window]) > max_variance:
        return errors
    error = prediction.relative_lift
    errors = replace(errors, last_year_error=error)
    margin = errors.distribution.two_sided.compute_margin(contrast.split.alpha)
    if abs(error) <= margin:
        return errors
    message = (
        f"A year earlier these weeks show a lift of {error:+.1%} with no test running. "
        "Intervals and the detectable effect are widened for that; other dates may be more precise."
    )
    dates = timeline.to_date(rows[0]), timeline.to_last_date(rows[-1])
    diagnostic = Diagnostic("seasonal_error", "warning", message, (), *dates)
    errors = replace(errors, diagnostics=(*errors.diagnostics, diagnostic))
    return errors.widen(float(np.sqrt(error**2 - margin**2)))


def build_placebo_windows(
    timeline: Timeline, contrast: Contrast, row_count: int, stale_rows: int = 0
) -> list[EvaluationWindow]:
    """One window per week, each with arms that were chosen without its days."""
    arms_by_holdout = _map_arms_to_holdouts(timeline, contrast, row_count)
    masks = {key: contrast.build_masks(timeline, arms) for key, arms in arms_by_holdout.items()}
    windows = {}
    for origin in list_placebo_origins(timeline, row_count):
        # Of the holdouts that fit, the latest, which is the same one for every `row_count`.
        holdout = min(
            masks,
            key=lambda key: (
                abs(key.clip_origin(origin, row_count) - origin),
                -key.evaluated_rows.start,
            ),
        )
        first_row = holdout.clip_origin(origin, row_count)
        rows, history_stop = range(first_row, first_row + row_count), first_row - stale_rows
        if rows.stop <= timeline.start_row and can_evaluate(timeline, rows, history_stop):
            windows[first_row] = EvaluationWindow(*masks[holdout], rows, history_stop, holdout)
    return list(windows.values())


def _map_arms_to_holdouts(
    timeline: Timeline, contrast: Contrast, row_count: int
) -> dict[Holdout, Ints]:
    """The cross-validation folds' arms within the search's history, and the split's after it."""
    calibration = contrast.split.calibration
    split_arms = dict.fromkeys(plan_holdouts(timeline, row_count), contrast.list_arms(timeline))
    if calibration is None:
        return split_arms
    indices = pd.Index(calibration.location_ids).get_indexer(timeline.location_ids)
    fold_arms = {}
    for fold in calibration.folds:
        rows = range(timeline.to_row(fold.first_day), timeline.to_row(fold.last_day) + 1)
        if rows.start > 0 and rows.start + row_count <= timeline.start_row:
            holdout = Holdout(rows, range(timeline.to_row(fold.holdout_start), rows.stop))
            fold_arms[holdout] = np.append(fold.arms, UNASSIGNED)[indices]
    last_searched_row = timeline.to_row(calibration.history_end)
    later_arms = {
        holdout: arms
        for holdout, arms in split_arms.items()
        if holdout.evaluated_rows.start > last_searched_row
    }
    return later_arms | fold_arms if fold_arms else split_arms


def _compute_degrees_of_freedom(windows: Sequence[EvaluationWindow]) -> float:
    """Satterthwaite's approximation, with errors correlated by overlap in days and locations."""
    first_rows = np.array([window.rows.start for window in windows])
    day_overlap = (1 - np.abs(first_rows[:, None] - first_rows) / len(windows[0].rows)).clip(0)
    test_arms = np.array([window.is_test for window in windows], dtype=float)
    test_arms /= np.linalg.norm(test_arms, axis=1, keepdims=True)
    correlation = day_overlap * (1 + test_arms @ test_arms.T) / 2
    return float(len(windows) ** 2 / (correlation**2).sum())


def _diagnose_history(
    timeline: Timeline, row_count: int, distribution: ErrorDistribution
) -> tuple[Diagnostic, ...]:
    placebo_days = limit_placebo_rows(timeline, row_count) * timeline.period_days
    day_count = row_count * timeline.period_days
    if placebo_days < day_count:
        message = (
            f"{timeline.history_days} days of history cannot show the error of a {day_count}-day "
            f"test. It is extrapolated conservatively from tests of {placebo_days} days."
        )
    elif distribution.degrees_of_freedom < LOW_DEGREES_OF_FREEDOM:
        message = (
            f"The history has few independent periods of {day_count} days, so the error is itself "
            "uncertain. Intervals and the detectable effect are widened for that."
        )
    else:
        return ()
    return (Diagnostic("short_history", "info", message),)
