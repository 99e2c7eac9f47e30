"""Decides which problems of a test block its verdict, and which only widen its interval."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.geo.data.screening import Finding, Screening
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.backtest import BacktestErrors, Contrast, measure_errors
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow, Prediction
from geoab_tasks.geo.estimation.waves import Rollout

MIN_BLOCKING_EXCESS = 1.25  # standard errors: a smaller incident widens the interval
MIN_REPORTED_EXCESS = 0.5
MIN_COUNTED_SHARE = 0.5  # of the test window's rows


def assess_prediction(
    estimator: Estimator,
    contrast: Contrast,
    screening: Screening,
    window: EvaluationWindow,
    rollout: Rollout,
    prediction: Prediction,
) -> tuple[BacktestErrors, list[Diagnostic]]:
    """Return the prediction's error, widened for lost rows and tolerated incidents."""
    timeline, start_row = screening.timeline, screening.timeline.start_row
    is_closed_weekday = screening.is_closed_weekday  # and so closed in the placebo tests too
    is_included = (timeline.is_open | is_closed_weekday[:, None])[start_row:]
    is_included |= rollout.is_pending & timeline.is_present[start_row:, None]  # not gaps
    errors = measure_errors(
        estimator,
        contrast,
        len(window.rows),
        stale_rows=int((timeline.is_present | is_closed_weekday)[start_row - 1 :: -1].argmax()),
        is_included=is_included & ~screening.is_broken,
    )
    counted_count = int(window.mask_counted_cells(timeline)[:, window.is_test].any(axis=1).sum())
    row_count = int((~is_closed_weekday[start_row + rollout.first_offset :]).sum())
    errors = errors.widen(_estimate_gap_error(prediction, row_count - counted_count))
    predicted = float(prediction.predicted.sum())
    standard_error = predicted * errors.distribution.standard_error
    graded, tolerated_excess = _grade_findings(screening.findings, standard_error)
    errors = errors.widen(tolerated_excess / predicted)
    coverage = _diagnose_coverage(timeline, counted_count, row_count)
    return errors, [*graded, *coverage, *errors.diagnostics]


def diagnose_overlaps(contrast: Contrast, start: dt.date, end: dt.date) -> list[Diagnostic]:
    """Report the split's locations that another experiment treats during the test."""
    split, contaminated_ids = contrast.split, set(contrast.contaminated_ids)
    diagnostics = []
    if control_ids := tuple(sorted(contaminated_ids.intersection(split.control_locations))):
        message = "These controls are left out, as another experiment treats them."
        diagnostics.append(Diagnostic("treated_control", "info", message, control_ids, start, end))
    if test_ids := tuple(sorted(contaminated_ids.intersection(split.test_locations))):
        message = "Another experiment treats these test locations, and its effect is in the lift."
        diagnostics.append(
            Diagnostic("overlapping_test", "blocking", message, test_ids, start, end)
        )
    return diagnostics


def _grade_findings(
    findings: Sequence[Finding], standard_error: float
) -> tuple[list[Diagnostic], float]:
    """A blocking kind blocks if it is material, alone or together with others of its sign.

    Also returns the net excess of those that are reported but do not block.
    """
    limit = MIN_BLOCKING_EXCESS * standard_error
    minor_total = sum(finding.excess for finding in findings if abs(finding.excess) < limit)
    diagnostics, tolerated_excess = [], 0.0
    for finding in findings:
        is_cumulative = abs(minor_total) >= 2 * limit and finding.excess * minor_total > 0
        if not finding.diagnostic.is_blocking or abs(finding.excess) >= limit or is_cumulative:
            diagnostics.append(finding.diagnostic)
        elif abs(finding.excess) >= MIN_REPORTED_EXCESS * standard_error:
            message = f"{finding.diagnostic.message} It counts, and the interval is widened for it."
            diagnostics.append(replace(finding.diagnostic, severity="warning", message=message))
            tolerated_excess += finding.excess
    return diagnostics, tolerated_excess


def _estimate_gap_error(prediction: Prediction, lost_row_count: int) -> float:
    """The standard error from taking the counted rows for all, when the effect varies by row."""
    is_counted = prediction.predicted > 0
    if lost_row_count <= 0:
        return 0.0
    predicted, counted_count = prediction.predicted[is_counted], is_counted.sum()
    lifts = prediction.observed[is_counted] / predicted - 1
    variance = np.average((lifts - prediction.relative_lift) ** 2, weights=predicted)
    variance *= lost_row_count / (counted_count * (counted_count + lost_row_count))
    return float(np.sqrt(variance) / max(1 + prediction.relative_lift, 1))


def _diagnose_coverage(timeline: Timeline, counted_count: int, row_count: int) -> list[Diagnostic]:
    if counted_count >= MIN_COUNTED_SHARE * row_count:
        return []
    message = (
        f"Only {counted_count} of the test's {row_count} trading {timeline.period_name}s can be "
        "compared, which may not represent the whole test."
    )
    dates = timeline.to_date(timeline.start_row), timeline.to_last_date(timeline.window_rows[-1])
    return [Diagnostic("too_few_days", "blocking", message, (), *dates)]
