"""Assesses any split: its power, its A/A check, its balance and its diagnostics."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geoab_tasks.choices import EstimatorName
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.formatting import format_count
from geoab_tasks.geo.data.history import select_history
from geoab_tasks.geo.data.panel import Panel, build_membership_mask, build_panel, parse_date
from geoab_tasks.geo.data.periods import (
    count_rows,
    get_period_name,
    require_period_start,
    require_whole_periods,
)
from geoab_tasks.geo.data.screening import screen_timeline
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.data.timeline import YEAR_DAYS, build_timeline
from geoab_tasks.geo.design.aa_check import run_aa_check
from geoab_tasks.geo.design.balance import SizeClass, Spillover, compare_size_mix, measure_spillover
from geoab_tasks.geo.design.calibration import list_mdes, measure_cell_errors
from geoab_tasks.geo.design.volumes import build_incremental_cost, estimate_test_volume
from geoab_tasks.geo.estimation.backtest import Backtest, BacktestErrors, Contrast, measure_errors
from geoab_tasks.geo.estimation.combined import CombinedEstimator
from geoab_tasks.geo.estimation.lift import Lift, require_known_locations, require_sales
from geoab_tasks.geo.estimation.registry import build_estimator
from geoab_tasks.parallel import limit_blas_threads

DURATIONS_DAYS = (7, 14, 21, 28, 42, 56)
QUARTER_DAYS = 91
MAX_TESTABLE_MDE = 0.5
STALE_DESIGN_DAYS = 56


@dataclass(frozen=True)
class Assessment:
    """Lifts and shares are fractions. Per-cell figures are of the cell with the largest MDE."""

    mde: float
    cell_mdes: tuple[float, ...]
    standard_error: float
    degrees_of_freedom: float
    test_share: float
    correlation: float  # of the arms' totals by row, over the last 91 days
    correlation_year: float
    aa_lift: float | None  # of a placebo test on the last days of the history
    aa_p_value: float | None
    is_testable: bool
    reason: str | None  # why it is not testable
    power_curve: tuple[tuple[float, float], ...]  # (lift, power)
    mde_by_duration: tuple[tuple[int, float], ...]  # (days, mde)
    incremental_needed: float  # the MDE in units of the metric, over all cells
    budget_needed: float | None
    backtests: tuple[Backtest, ...]
    last_year_error: float | None  # of a placebo test on the planned weeks a year earlier
    size_mix: tuple[SizeClass, ...]
    imbalance: float
    spillover: Spillover | None
    diagnostics: tuple[Diagnostic, ...]
    estimator_weights: dict[EstimatorName, float]  # of the method `auto`; otherwise empty

    @property
    def caveats(self) -> tuple[str, ...]:
        """The diagnostics as sentences."""
        return tuple(diagnostic.describe() for diagnostic in self.diagnostics)


def assess_split(
    daily: pd.DataFrame,
    split: Split,
    locations: pd.DataFrame | None = None,
    *,
    start: dt.date | None = None,
    duration_days: int | None = None,
    method: EstimatorName = "weighted",
    cost_per_incremental_order: float | None = None,
    cost_per_incremental_unit: float | None = None,
    other_durations_days: tuple[int, ...] = DURATIONS_DAYS,
) -> Assessment:
    """Backtest a split on the days before `start`.

    Args:
        daily: Rows of (date, location_id, the split's metric).
        split: From `design_split` or `Split.from_locations`.
        locations: Rows of (location_id, latitude, longitude). `spillover` requires them.
        start: The planned first day. Default: the day after `daily`.
        duration_days: The length of the test. Default: the split's.
        method: The estimator.
        cost_per_incremental_order: Gives `budget_needed`. It requires `orders` in `daily`.
        cost_per_incremental_unit: Gives it from the cost of one unit of the split's metric.
        other_durations_days: The further lengths in `mde_by_duration`. Each is backtested.

    Raises:
        DataError: An argument is invalid, an arm has no sales, or the history is too short.
    """
    start = None if start is None else parse_date(start, "start")
    split = split if duration_days is None else replace(split, duration_days=duration_days)
    panel = _build_history(daily, split, split.metric, start)
    require_whole_periods(split.duration_days, "duration_days", panel.period_days)
    require_period_start(start or panel.next_day, "start", panel.next_day, panel.period_days)
    listed_ids = () if locations is None else locations.get("location_id", ())
    require_known_locations(split, {*panel.location_ids, *map(str, listed_ids)})
    with limit_blas_threads():
        assessment = _assess_panel(
            panel, split, start or panel.next_day, method, other_durations_days
        )
    if locations is not None:
        assessment = replace(assessment, spillover=measure_spillover(panel, split, locations))
    if cost := build_incremental_cost(
        split.metric, cost_per_incremental_order, cost_per_incremental_unit
    ):
        volume = estimate_test_volume(_build_history(daily, split, cost.metric, start), split)
        assessment = replace(assessment, budget_needed=cost.price_lift(assessment.mde, volume))
    return assessment


def _build_history(daily: pd.DataFrame, split: Split, metric: str, start: dt.date | None) -> Panel:
    return select_history(build_panel(daily, metric), start, split.exclude_dates, split.treated)


def _assess_panel(
    panel: Panel,
    split: Split,
    start: dt.date,
    method: EstimatorName,
    other_durations_days: tuple[int, ...],
) -> Assessment:
    searched = panel.select_locations(split.searched_locations)
    timeline = build_timeline(searched, panel.next_day)
    timeline = screen_timeline(timeline, revenue_cap=split.metric_cap).timeline
    estimator = build_estimator(method, timeline, Contrast(split))
    wait_days = (start - panel.next_day).days
    for cell in range(1, len(split.cells) + 1):
        require_sales(timeline, Contrast(split, cell))
    cell_errors = measure_cell_errors(estimator, split, wait_days)
    cell_mdes = list_mdes(cell_errors, split)
    mde = max(cell_mdes)
    errors, contrast = cell_errors[cell_mdes.index(mde)], Contrast(split, cell_mdes.index(mde) + 1)
    durations = sorted({*other_durations_days, split.duration_days})
    duration_mdes = list_mdes(
        (
            measure_errors(estimator, contrast, timeline.to_row_count(days), wait_days=wait_days)
            if days != split.duration_days
            else errors
            for days in durations
        ),
        split,
    )
    max_lift = min(2 * mde, 1) if split.alternative == "less" else 2 * mde  # a fall ends at 100%
    true_lifts = (max_lift * step / 20 for step in range(21))

    aa_lift, aa_incidents = run_aa_check(searched, split, method)
    reason = explain_untestable(split, mde, aa_lift, panel.period_days)
    diagnostics = [
        *errors.diagnostics,
        *_diagnose_split(panel.select_locations(split.locations), split, start),
        *aa_incidents,
        *_diagnose_season(errors),
    ]
    descriptions = {diagnostic.describe() for diagnostic in diagnostics}
    diagnostics += [
        Diagnostic("design_note", "warning", caveat)
        for caveat in split.caveats
        if caveat not in descriptions
    ]
    size_mix, imbalance = compare_size_mix(panel, split)
    is_test = build_membership_mask(panel.location_ids, split.test_locations)
    return Assessment(
        mde=mde,
        cell_mdes=tuple(cell_mdes),
        standard_error=errors.distribution.standard_error,
        degrees_of_freedom=errors.distribution.degrees_of_freedom,
        test_share=float(panel.shares @ is_test),
        correlation=_compute_arm_correlation(searched, split, QUARTER_DAYS),
        correlation_year=_compute_arm_correlation(searched, split, YEAR_DAYS),
        aa_lift=aa_lift.relative if aa_lift else None,
        aa_p_value=aa_lift.p_value if aa_lift else None,
        is_testable=reason is None,
        reason=reason,
        power_curve=tuple(
            (lift, errors.distribution.compute_power(lift, split.alpha)) for lift in true_lifts
        ),
        mde_by_duration=tuple(zip(durations, duration_mdes, strict=True)),
        incremental_needed=mde * estimate_test_volume(searched, split),
        budget_needed=None,
        backtests=errors.backtests,
        last_year_error=errors.last_year_error,
        size_mix=size_mix,
        imbalance=imbalance,
        spillover=None,
        diagnostics=tuple(diagnostics),
        estimator_weights=(
            estimator.choose_weights() if isinstance(estimator, CombinedEstimator) else {}
        ),
    )


def explain_untestable(
    split: Split, mde: float, aa_lift: Lift | None, period_days: int
) -> str | None:
    """Return why a test on `split` cannot be trusted, or None if it can."""
    if aa_lift is None:
        return "The history is too short or too sparse for an A/A check of this split."
    if aa_lift.p_value < split.alpha:
        periods = format_count(len(aa_lift.daily), get_period_name(period_days))
        return (
            f"A placebo test on the last {periods} shows a lift of "
            f"{aa_lift.relative:+.1%} (p = {aa_lift.p_value:.3f}), so the arms are drifting apart."
        )
    if mde > MAX_TESTABLE_MDE:
        return f"Only a lift of {mde:.0%} or more could be detected: the arms are too noisy."
    return None


def _compute_arm_correlation(panel: Panel, split: Split, day_count: int) -> float:
    totals = [
        panel.sum_locations(arm).iloc[-count_rows(day_count, panel.period_days) :]
        for arm in (split.test_locations, split.control_locations)
    ]
    return float(np.corrcoef(totals)[0, 1]) if all(arm.std() > 0 for arm in totals) else 0.0


def _diagnose_season(errors: BacktestErrors) -> list[Diagnostic]:
    if errors.last_year_error is not None:
        return []
    message = (
        "The history does not cover the planned weeks a year earlier, so the detectable lift "
        "cannot allow for a season that moves the arms apart then."
    )
    return [Diagnostic("season_unknown", "info", message)]


def _diagnose_split(panel: Panel, split: Split, start: dt.date) -> list[Diagnostic]:
    diagnostics, calibration = [], split.calibration
    if inactive_ids := tuple(np.array(panel.location_ids)[~panel.values.any(axis=0)].tolist()):
        message = f"These locations have no {split.metric} in the history, and are left out."
        diagnostics.append(Diagnostic("no_history", "warning", message, inactive_ids))
    if calibration is None:
        message = (
            "This split was not searched for by geoab. If it was picked from many for how well "
            "it fits this history, its real error is larger than shown."
        )
        diagnostics.append(Diagnostic("external_split", "info", message))
    elif calibration.folds:
        wait = calibration.folds[0].first_day - calibration.folds[0].holdout_start
        if (start - (calibration.history_end + wait)).days > STALE_DESIGN_DAYS:
            message = (
                f"The split was designed on data up to {calibration.history_end}. "
                "A new design is likely to be more precise."
            )
            diagnostics.append(Diagnostic("stale_design", "info", message))
    return diagnostics
