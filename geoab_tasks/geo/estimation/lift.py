"""Estimates a test's lift: screen the data, predict the counterfactual, and backtest the error."""

import datetime as dt
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from geoab_tasks.choices import Alternative, EstimatorName
from geoab_tasks.config.design import MAX_TEST_DAYS
from geoab_tasks.diagnostics import Diagnostic, has_blocking
from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.arrays import Floats
from geoab_tasks.geo.data.history import find_treated_locations, select_history
from geoab_tasks.geo.data.panel import Panel, build_panel, parse_date
from geoab_tasks.geo.data.periods import get_period_name, require_period_end, require_period_start
from geoab_tasks.geo.data.screening import Screening
from geoab_tasks.geo.data.split import ALL_LOCATIONS, Exclusion, Split, Treated
from geoab_tasks.geo.data.timeline import Timeline, build_timeline
from geoab_tasks.geo.estimation.backtest import BacktestErrors, Contrast
from geoab_tasks.geo.estimation.corrections import Estimate, skip_negligible_corrections
from geoab_tasks.geo.estimation.cross_checks import cross_check_lift
from geoab_tasks.geo.estimation.estimator import EvaluationWindow, Prediction
from geoab_tasks.geo.estimation.location_lifts import measure_location_lifts
from geoab_tasks.geo.estimation.registry import build_estimator
from geoab_tasks.geo.estimation.starts import build_rollout, parse_starts
from geoab_tasks.geo.estimation.validity import assess_prediction, diagnose_overlaps
from geoab_tasks.geo.estimation.wave_screening import screen_rollout
from geoab_tasks.geo.estimation.waves import Rollout, apply_rollout
from geoab_tasks.parallel import limit_blas_threads


@dataclass(frozen=True)
class Lift:
    """A test's estimated effect. `relative` and its `interval` are fractions: 0.02 is 2%.

    Totals cover the location-days that count. Unless `is_valid`, the figures support no verdict.
    `p_value` is for `alternative`, and every interval has two bounds, at `confidence_level`.
    """

    relative: float
    interval: tuple[float, float]
    incremental: float
    incremental_interval: tuple[float, float]
    p_value: float
    standard_error: float  # relative / standard_error is Student's t when there is no effect
    degrees_of_freedom: float
    observed: float
    predicted: float
    uncapped_observed: float  # with very large orders in full
    broken_controls: tuple[str, ...]
    diagnostics: tuple[Diagnostic, ...]
    weights: dict[str, float] = field(repr=False)
    # One row per day or week: date, observed, predicted, cumulative and its _low and _high.
    daily: pd.DataFrame = field(repr=False, compare=False)
    # Dates by the arms' location ids: true where sales may have occurred but do not count.
    # False before a location's own start.
    is_left_out: pd.DataFrame = field(repr=False, compare=False)
    period_days: int = 1  # 7 for weekly rows, whose dates are their weeks' first days
    alternative: Alternative = "two-sided"
    confidence_level: float = 0.90
    # With by_location, one row per test location that has started: location_id, start, observed,
    # predicted, and lift and incremental with their _low and _high. A lift is NaN if none of the
    # location's rows count.
    locations: pd.DataFrame | None = field(default=None, repr=False, compare=False)

    @property
    def is_valid(self) -> bool:
        return not has_blocking(self.diagnostics)

    @property
    def uncapped_relative(self) -> float:
        return self.uncapped_observed / self.predicted - 1

    @property
    def caveats(self) -> tuple[str, ...]:
        """The diagnostics as sentences."""
        return tuple(diagnostic.describe() for diagnostic in self.diagnostics)


def measure_lift(
    daily: pd.DataFrame,
    split: Split,
    *,
    start: dt.date | None = None,
    end: dt.date,
    starts: Mapping[str, dt.date] | None = None,
    method: EstimatorName = "weighted",
    metric: str | None = None,
    cell: int | None = None,
    alpha: float | None = None,
    alternative: Alternative | None = None,
    treated: Iterable[Treated] = (),
    exclude: Iterable[Exclusion] = (),
    by_location: bool = False,
) -> Lift:
    """Compare the test arm with its counterfactual.

    Args:
        daily: Rows of (date, location_id, metric), for the test and the history before it. With
            `orders` beside another metric, very large orders are capped. A weekly row is dated
            by its week's first day.
        split: From `design_split` or `Split.from_locations`.
        start: The first day of the test. Default: the earliest of `starts`.
        end: The last day of the test, included.
        starts: For a staggered roll-out, each test location's own first day, by id. A location
            that is not in it starts on `start`.
        method: The estimator.
        metric: The column to measure. Default: the split's.
        cell: The test cell, from 1. Default: all cells together.
        alpha: The significance level. Default: the split's.
        alternative: "two-sided", "greater" or "less". Default: the split's.
        treated: Other experiments, in addition to the split's own `treated`.
        exclude: Location-days that do not count.
        by_location: Whether to fill `Lift.locations`.

    Raises:
        DataError: An argument is invalid, a test location has no row in `daily`, or there is too
            little data for a prediction or a backtest.
    """
    split = replace(
        split,
        alpha=split.alpha if alpha is None else alpha,
        alternative=split.alternative if alternative is None else alternative,
        metric=metric or split.metric,
        treated=(*split.treated, *treated),
    )
    panel, exclude = build_panel(daily, split.metric), tuple(exclude)
    excluded_ids = {exclusion.location_id for exclusion in exclude} - {ALL_LOCATIONS}
    require_known_locations(split, panel.location_ids, excluded_ids)
    starts = parse_starts({} if starts is None else starts)
    if start is None and not starts:
        raise DataError("Provide start, or starts with each test location's first day.")
    return estimate_lift(
        panel,
        split,
        start=min(starts.values()) if start is None else parse_date(start, "start"),
        end=parse_date(end, "end"),
        starts=starts,
        method=method,
        cell=cell,
        exclusions=exclude,
        by_location=by_location,
    )


def estimate_lift(
    panel: Panel,
    split: Split,
    *,
    start: dt.date,
    end: dt.date,
    starts: Mapping[str, dt.date] | None = None,
    method: EstimatorName = "weighted",
    cell: int | None = None,
    exclusions: Sequence[Exclusion] = (),
    cooldown_start: dt.date | None = None,
    apply_acceptance: Callable[[Diagnostic], Diagnostic] = lambda diagnostic: diagnostic,
    by_location: bool = False,
) -> Lift:
    """`measure_lift` on a panel of the split's metric, without validating the location ids.

    From `cooldown_start` on, the test arm may change level. `apply_acceptance` downgrades each
    blocking diagnostic that an amendment accepts, and returns any other unchanged.
    """
    if cell is not None and cell not in range(1, len(split.cells) + 1):
        raise DataError(f"cell={cell} is invalid: the split has cells 1 to {len(split.cells)}.")
    raw_timeline = _build_test_timeline(panel, split, start, end)
    contrast = Contrast(split, cell, find_treated_locations(split.treated, start, end))
    require_sales(raw_timeline, contrast)
    is_test, is_control = contrast.build_masks(raw_timeline)
    rollout = build_rollout(raw_timeline, split, is_test, starts or {})
    window = rollout.build_window(raw_timeline, is_control)
    with limit_blas_threads():
        screening = screen_rollout(
            raw_timeline,
            rollout,
            is_control,
            exclusions=exclusions,
            revenue_cap=split.metric_cap,
            cooldown_row=raw_timeline.to_row(cooldown_start) if cooldown_start else None,
        )
        estimator = build_estimator(method, screening.timeline, contrast)
        rollout_estimator = apply_rollout(estimator, rollout)
        prediction = rollout_estimator.predict(window)
        if not prediction.is_defined:
            causes = "".join(f" {finding.diagnostic.describe()}" for finding in screening.findings)
            raise DataError(f"The test has too few {split.metric} to compare the arms.{causes}")
        errors, diagnostics = assess_prediction(
            rollout_estimator, contrast, screening, window, rollout, prediction
        )
        # An unresolved incident would only be detected again. An accepted one must not hide others.
        if not has_blocking(map(apply_acceptance, diagnostics)):
            # Like the other estimators, with every wave's baseline from before the first start.
            comparable = estimator.predict(window) if rollout.is_staggered else prediction
            diagnostics += cross_check_lift(
                estimator, contrast, window, comparable, errors.distribution
            )
        estimate = Estimate(screening, estimator, prediction, errors, diagnostics)
        if estimator.has_reference_implementation and not exclusions:
            estimate = skip_negligible_corrections(
                estimate, build_estimator(method, raw_timeline, contrast), window, rollout
            )
        diagnostics = [*estimate.diagnostics, *diagnose_overlaps(contrast, start, end)]
        estimate = replace(estimate, diagnostics=list(map(apply_acceptance, diagnostics)))
        lift = _build_lift(estimate, window, rollout, raw_timeline, split)
        return _add_locations(lift, estimate, window, rollout) if by_location else lift


def require_known_locations(
    split: Split, known_ids: Collection[str], other_ids: Iterable[str] = ()
) -> None:
    """Raise DataError if a test location, or one of `other_ids`, is not in `known_ids`."""
    if unknown_ids := {*split.test_locations, *other_ids}.difference(known_ids):
        raise DataError(
            f"daily has no row for {format_list(unknown_ids)}. Check that these location ids are "
            f"spelt as in daily, whose ids look like {format_list(sorted(known_ids)[:3])}."
        )


def require_sales(timeline: Timeline, contrast: Contrast) -> None:
    """Raise DataError if an arm has no sales in the history."""
    arm_names = "test group", "untreated control"
    for arm_name, is_member in zip(arm_names, contrast.build_masks(timeline), strict=True):
        if timeline.values[: timeline.start_row, is_member].sum() <= 0:
            raise DataError(
                f"The {arm_name} has no {contrast.split.metric} before "
                f"{timeline.to_date(timeline.start_row)}. Check that the split's location ids are "
                "those of daily."
            )


def _build_test_timeline(panel: Panel, split: Split, start: dt.date, end: dt.date) -> Timeline:
    day_count = (end - start).days + 1
    if not 1 <= day_count <= MAX_TEST_DAYS:
        raise DataError(f"start={start} and end={end} must span 1 to {MAX_TEST_DAYS} days.")
    require_period_start(start, "start", panel.next_day, panel.period_days)
    require_period_end(end, "end", panel.next_day, panel.period_days)
    panel = panel.select_locations(split.searched_locations)
    history = select_history(panel, start, split.exclude_dates, split.treated)
    is_in_test = panel.dates.isin(pd.date_range(start, end))
    test = panel.select_days(is_in_test & ~panel.mask_rows(split.exclude_dates))
    if test.dates.empty:
        period_name = get_period_name(panel.period_days)
        raise DataError(f"daily has no usable {period_name} from start={start} to end={end}.")
    return build_timeline(history, start, test, day_count)


def _build_lift(
    estimate: Estimate,
    window: EvaluationWindow,
    rollout: Rollout,
    raw_timeline: Timeline,
    split: Split,
) -> Lift:
    alpha = split.alpha
    screening, distribution, rows = (
        estimate.screening,
        estimate.errors.distribution,
        window.row_slice,
    )
    timeline, is_uncompared = screening.timeline, screening.is_uncompared[rows]
    prediction = estimate.prediction.extend(_get_uncompared_values(screening).sum(axis=1))
    observed, predicted = float(prediction.observed.sum()), float(prediction.predicted.sum())
    incremental, margin = observed - predicted, predicted * distribution.compute_margin(alpha)

    location_ids = np.array(timeline.location_ids, dtype=object)
    dates = pd.date_range(
        timeline.to_date(rows.start),
        periods=len(window.rows),
        freq=f"{timeline.period_days}D",
        name="date",
    )
    is_counted = window.mask_counted_cells(timeline) | is_uncompared
    is_idle = screening.is_closed_weekday[rows, None] & (raw_timeline.values[rows] == 0)
    is_left_out = pd.DataFrame(~(is_counted | is_idle | rollout.is_pending), dates, location_ids)
    excess_revenue = (screening.excess_revenue[rows] * is_counted)[:, window.is_test].sum()
    is_day_shown = timeline.is_present[rows] | is_uncompared.any(axis=1)
    is_day_shown[: rollout.first_offset] = False
    daily = _build_daily_frame(dates, prediction, estimate.errors, alpha)[is_day_shown]
    control_weights = prediction.weights[window.is_control].tolist()
    return Lift(
        relative=prediction.relative_lift,
        interval=distribution.compute_interval(prediction.relative_lift, alpha),
        incremental=incremental,
        incremental_interval=(incremental - margin, incremental + margin),
        p_value=distribution.compute_p_value(prediction.relative_lift),
        standard_error=distribution.standard_error,
        degrees_of_freedom=distribution.degrees_of_freedom,
        observed=observed,
        predicted=predicted,
        uncapped_observed=observed + float(excess_revenue),
        broken_controls=tuple(location_ids[screening.is_broken]),
        diagnostics=tuple(estimate.diagnostics),
        weights=dict(zip(location_ids[window.is_control], control_weights, strict=True)),
        daily=daily.reset_index(drop=True),
        is_left_out=is_left_out.loc[:, window.is_test | window.is_control],
        period_days=timeline.period_days,
        alternative=split.alternative,
        confidence_level=split.confidence_level,
    )


def _add_locations(
    lift: Lift, estimate: Estimate, window: EvaluationWindow, rollout: Rollout
) -> Lift:
    # As in `Prediction.extend`, no uncompared sales count at a lift of -100%.
    uncompared = _get_uncompared_values(estimate.screening).sum(axis=0) * (lift.relative > -1)
    locations = measure_location_lifts(
        estimate.estimator,
        window,
        rollout,
        uncompared,
        total_predicted=lift.predicted,
        standard_error=lift.standard_error,
        confidence_level=lift.confidence_level,
    )
    return replace(lift, locations=locations)


def _get_uncompared_values(screening: Screening) -> Floats:
    """(rows of the test, locations): the sales that count, but have no control to compare with."""
    timeline = screening.timeline
    return (timeline.values * screening.is_uncompared)[timeline.start_row :]


def _build_daily_frame(
    dates: pd.DatetimeIndex, prediction: Prediction, errors: BacktestErrors, alpha: float
) -> pd.DataFrame:
    cumulative = np.cumsum(prediction.observed - prediction.predicted)
    quantile = errors.distribution.compute_margin(alpha) / errors.distribution.standard_error
    margin = quantile * errors.standard_errors * np.abs(np.cumsum(prediction.predicted))
    return pd.DataFrame(
        {
            "date": dates,
            "observed": prediction.observed,
            "predicted": prediction.predicted,
            "cumulative": cumulative,
            "cumulative_low": cumulative - margin,
            "cumulative_high": cumulative + margin,
        }
    )
