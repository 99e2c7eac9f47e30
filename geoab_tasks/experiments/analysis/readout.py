"""Computes all of an experiment's results so far, under its plan and amendments."""

import datetime as dt
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from geoab_tasks.config.metrics import BUILT_IN_METRICS
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.experiments.analysis.results import (
    ALL_CELLS,
    DailyResult,
    Result,
    ResultCalculator,
    get_last_day,
    to_daily_results,
)
from geoab_tasks.experiments.analysis.segment_lift import SegmentResult, measure_segments
from geoab_tasks.experiments.analysis.sequential import get_decision_day
from geoab_tasks.experiments.analysis.spend import Spend
from geoab_tasks.geo.data.arrays import list_runs
from geoab_tasks.geo.data.periods import infer_period_days
from geoab_tasks.geo.data.split import Exclusion
from geoab_tasks.geo.design.experiment import DAY, Experiment, list_treated_periods
from geoab_tasks.geo.estimation.lift import estimate_lift

# Raise it when a fix can change published figures: every finished experiment is then read again.
ANALYSIS_VERSION = 4
LEAD_IN_DAYS = {1: 21, 7: 42}  # by period_days


@dataclass(frozen=True)
class Readout:
    experiment: Experiment
    last_day: dt.date
    results: tuple[Result, ...]  # the whole test group's planned metric first
    segments: tuple[SegmentResult, ...]
    lead_in: tuple[DailyResult, ...]  # a placebo test on the weeks before the start
    diagnostics: tuple[Diagnostic, ...]
    location_names: dict[str, str]

    @property
    def main(self) -> Result:
        return self.results[0]

    @property
    def caveats(self) -> tuple[str, ...]:
        return tuple(diagnostic.describe(self.location_names) for diagnostic in self.diagnostics)

    @property
    def is_final(self) -> bool:
        return self.last_day == self.experiment.final_day

    @property
    def status(self) -> Literal["running", "cooldown", "final"]:
        if self.is_final:
            return "final"
        return "running" if self.last_day < self.experiment.end else "cooldown"

    @property
    def has_full_length(self) -> bool:
        """Whether it covers the test to its end, and that is no earlier than the final analysis."""
        return self.last_day >= self.experiment.end >= get_decision_day(self.experiment)

    @property
    def has_cooldown(self) -> bool:
        """Whether it counts days after the end, so that totals differ from the test's own."""
        return self.last_day > self.experiment.end

    @property
    def featured_results(self) -> list[Result]:
        """The results that the conclusion is about: at most one count, and then one of money."""
        metrics = BUILT_IN_METRICS if self.main.metric in BUILT_IN_METRICS else [self.main.metric]
        return [result for metric in metrics if (result := self.get_result(metric))]

    def get_result(self, metric: str, cell: int = ALL_CELLS) -> Result | None:
        """None if it could not be measured, or is withheld."""
        results = (result for result in self.results if not result.is_withheld)
        return next(
            (result for result in results if (result.metric, result.cell) == (metric, cell)), None
        )

    def build_location_frame(self) -> pd.DataFrame:
        """One row per metric and started location. It is withheld if the group or its cell is."""
        split = self.experiment.split
        withheld_keys = {
            (result.metric, location_id)
            for result in self.results
            if result.is_withheld
            for location_id in (
                split.cells[result.cell - 1] if result.cell else split.test_locations
            )
        }
        return pd.DataFrame(
            vars(location)
            | {
                "metric": result.metric,
                "verdict": "withheld"
                if (result.metric, location.location_id) in withheld_keys
                else None,
            }
            for result in self.results
            for location in result.locations
        )


def compute_readout(
    daily: pd.DataFrame,
    experiment: Experiment,
    *,
    metrics: Sequence[str] = (),
    money_metrics: Collection[str] = ("revenue",),
    others: Iterable[Experiment] = (),
    spend: Spend | None = None,
    by_segment: pd.DataFrame | None = None,
    segment_names: Mapping[int, str] | None = None,
    location_names: Mapping[str, str] | None = None,
) -> Readout:
    """Analyse `daily` (date, location_id, orders, ...) up to its last day or the cooldown's.

    `metrics` are measured beside the planned one. Each that is not in `money_metrics` gets a cost
    per unit. `others` are the market's other experiments. `by_segment` is `daily` with a
    segment_id. Raises DataError if the planned metric's lift cannot be measured.
    """
    # The source may have changed from weekly to daily rows since the launch.
    experiment = replace(experiment, period_days=infer_period_days(daily["date"]))
    last_day = min(get_last_day(daily, experiment.period_days), experiment.final_day)
    split = replace(experiment.split, treated=list_treated_periods(last_day + DAY, others))
    daily = daily[daily["date"] >= pd.Timestamp(experiment.history_start)]
    calculator = ResultCalculator(
        daily, replace(experiment, split=split), spend, money_metrics, by_location=True
    )
    results, diagnostics = _compute_results(calculator, metrics)
    if experiment.amendments:
        planned_calculator = ResultCalculator(
            daily, calculator.experiment.remove_amendments(), spend
        )
        planned_calculator.prefetch_lifts((result.cell, result.metric) for result in results)
        results = [_add_planned_figures(result, planned_calculator) for result in results]

    segments: tuple[SegmentResult, ...] = ()
    if by_segment is not None and not results[0].is_withheld:
        is_left_out = calculator.get_lift(ALL_CELLS, split.metric, calculator.end).is_left_out
        segments = measure_segments(
            by_segment[by_segment["date"].isin(daily["date"])],
            segment_names or {},
            split,
            start=experiment.start,
            end=calculator.end,
            starts=experiment.effective_starts,
            exclusions=[*experiment.exclusions, *_list_exclusions(is_left_out)],
            accepted_codes={
                code for amendment in experiment.amendments for code in amendment.accepted_codes
            },
        )
    lead_in, names = _compute_lead_in(calculator), dict(location_names or {})
    return Readout(experiment, last_day, tuple(results), segments, lead_in, diagnostics, names)


def _compute_results(
    calculator: ResultCalculator, metrics: Sequence[str]
) -> tuple[list[Result], tuple[Diagnostic, ...]]:
    """Every cell and metric. Of the other results' diagnostics, only those with a new code."""
    split = calculator.experiment.split
    cells = range(len(split.cells) + 1) if len(split.cells) > 1 else [ALL_CELLS]
    keys = [(cell, metric) for cell in cells for metric in dict.fromkeys([split.metric, *metrics])]
    calculator.prefetch_lifts(keys)
    main, diagnostics = calculator.compute_result(ALL_CELLS, split.metric)
    results = [main]
    for cell, metric in keys[1:]:
        label = metric + f" in cell {cell}" * bool(cell)
        try:
            result, result_diagnostics = calculator.compute_result(cell, metric)
        except DataError as error:
            diagnostics.append(Diagnostic("result_unavailable", "warning", f"For {label}: {error}"))
            continue
        results.append(replace(result, verdict="withheld") if main.is_withheld else result)
        reported = {(diagnostic.code, diagnostic.is_blocking) for diagnostic in diagnostics}
        diagnostics += [
            replace(diagnostic, message=f"For {label} alone: {diagnostic.message}")
            for diagnostic in result_diagnostics
            if (diagnostic.is_blocking or diagnostic.code == "revenue_capped")
            and (diagnostic.code, diagnostic.is_blocking) not in reported
        ]
    return results, tuple(diagnostics)


def _add_planned_figures(result: Result, planned_calculator: ResultCalculator) -> Result:
    try:
        planned, _ = planned_calculator.compute_result(result.cell, result.metric)
    except DataError:
        return replace(result, planned_verdict="withheld")
    return replace(
        result,
        planned_verdict=planned.verdict,
        planned_lift=planned.lift,
        planned_lift_low=planned.lift_low,
        planned_lift_high=planned.lift_high,
    )


def _list_exclusions(is_left_out: pd.DataFrame) -> list[Exclusion]:
    dates = is_left_out.index.date
    return [
        Exclusion(location_id, dates[rows[0]], dates[rows[-1]])
        for location_id, column in is_left_out.loc[:, is_left_out.any()].items()
        for rows in list_runs(column.to_numpy())
    ]


def _compute_lead_in(calculator: ResultCalculator) -> tuple[DailyResult, ...]:
    """In a roll-out it covers the first wave, as the first days of the test do."""
    experiment = calculator.experiment
    later_starts = {key: day for key, day in experiment.starts.items() if day > experiment.start}
    try:
        lift = estimate_lift(
            calculator.get_panel(experiment.split.metric),
            experiment.split,
            start=experiment.start - LEAD_IN_DAYS[experiment.period_days] * DAY,
            end=experiment.start - DAY,
            starts=later_starts,
            method=experiment.method,
            exclusions=experiment.exclusions,
        )
    except DataError:  # the history is too short without these weeks
        return ()
    return to_daily_results(lift.daily)
