"""An experiment's figures and verdict for one cell and metric."""

import datetime as dt
import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import pandas as pd

from geoab_tasks.diagnostics import Diagnostic, has_blocking
from geoab_tasks.errors import DataError
from geoab_tasks.experiments.analysis.sequential import Verdict, decide_verdict, has_opposite_effect
from geoab_tasks.experiments.analysis.spend import Spend, SpendChange, measure_spend
from geoab_tasks.geo.data.panel import build_panel
from geoab_tasks.geo.design.experiment import DAY, Experiment
from geoab_tasks.geo.estimation.lift import Lift, estimate_lift
from geoab_tasks.parallel import map_in_parallel

ALL_CELLS = 0
_LiftKey = tuple[int, str, dt.date]  # cell, metric and last day


@dataclass(frozen=True)
class DailyResult:
    date: dt.date
    observed: float
    predicted: float
    cumulative: float
    cumulative_low: float
    cumulative_high: float


@dataclass(frozen=True)
class LocationResult:
    """One test location. It has no lift if none of its days count."""

    location_id: str
    start_date: dt.date
    observed: float
    predicted: float
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    incremental: float | None
    incremental_low: float | None
    incremental_high: float | None


@dataclass(frozen=True)
class Result:
    """One cell and metric. The fields are the columns of geoab.experiment_results."""

    cell: int
    metric: str
    observed: float
    predicted: float
    lift: float
    lift_low: float
    lift_high: float
    p_value: float
    incremental: float
    incremental_low: float
    incremental_high: float
    total_incremental: float
    total_incremental_low: float
    total_incremental_high: float
    days: tuple[DailyResult, ...]  # one per week, with weekly rows
    standard_error: float
    degrees_of_freedom: float
    is_money: bool
    locations: tuple[LocationResult, ...] = ()  # for the whole test group only
    verdict: Verdict | None = None
    decided_on: dt.date | None = None
    incremental_spend: float | None = None
    uncounted_spend: float | None = None
    iroas: float | None = None
    iroas_low: float | None = None
    iroas_high: float | None = None
    iroas_standard_error: float | None = None
    cost_per_unit: float | None = None
    cost_per_unit_low: float | None = None
    cost_per_unit_high: float | None = None
    uncapped_lift: float | None = None
    uncapped_incremental: float | None = None
    planned_verdict: Verdict | None = None
    planned_lift: float | None = None
    planned_lift_low: float | None = None
    planned_lift_high: float | None = None

    @property
    def is_withheld(self) -> bool:
        return self.verdict == "withheld"


class ResultCalculator:
    """Measures each window once, however many figures need it. Cell 0 is the whole test group."""

    def __init__(
        self,
        daily: pd.DataFrame,
        experiment: Experiment,
        spend: Spend | None,
        money_metrics: Collection[str] = (),
        *,
        by_location: bool = False,
    ) -> None:
        self.daily, self.experiment, self.spend = daily, experiment, spend
        self.money_metrics, self.by_location = money_metrics, by_location
        self.last_day = min(get_last_day(daily, experiment.period_days), experiment.final_day)
        self.end = min(self.last_day, experiment.end)
        self.get_panel = cache(partial(build_panel, daily))
        self._lifts: dict[_LiftKey, Lift] = {}

    def get_lift(self, cell: int, metric: str, end: dt.date) -> Lift:
        if (key := (cell, metric, end)) not in self._lifts:
            self._lifts[key] = self._measure_lift(*key)
        return self._lifts[key]

    def prefetch_lifts(self, keys: Iterable[tuple[int, str]]) -> None:
        """Measure in parallel the lifts that `compute_result` needs for each cell and metric."""

        def measure_lifts(key: tuple[int, str]) -> dict[_LiftKey, Lift]:
            with suppress(DataError):  # `compute_result` raises it again
                return {(*key, day): self.get_lift(*key, day) for day in (self.end, self.last_day)}
            return {}

        for lifts in map_in_parallel(measure_lifts, keys):
            self._lifts |= lifts

    def compute_result(self, cell: int, metric: str) -> tuple[Result, list[Diagnostic]]:
        """Return the result with its diagnostics. A blocking one makes the verdict `withheld`.

        Raises DataError if the lift cannot be measured.
        """
        test, with_cooldown = (
            self.get_lift(cell, metric, day) for day in (self.end, self.last_day)
        )
        change = self._measure_spend(cell, with_cooldown)
        diagnostics = [
            *test.diagnostics,
            *(
                diagnostic
                for diagnostic in with_cooldown.diagnostics
                if diagnostic.start and diagnostic.start > self.end
            ),
            *map(self._apply_acceptance, change.diagnostics),
        ]
        days = to_daily_results(_append_cooldown(test.daily, with_cooldown.daily))
        result = Result(
            cell,
            metric,
            test.observed,
            test.predicted,
            test.relative,
            *test.interval,
            test.p_value,
            test.incremental,
            *test.incremental_interval,
            days[-1].cumulative,
            days[-1].cumulative_low,
            days[-1].cumulative_high,
            days,
            test.standard_error,
            test.degrees_of_freedom,
            is_money=metric in self.money_metrics,
            locations=() if test.locations is None else _to_location_results(test.locations),
        )
        if metric == "revenue" or test.uncapped_observed != test.observed:
            incremental = test.uncapped_observed - test.predicted
            result = replace(
                result, uncapped_lift=test.uncapped_relative, uncapped_incremental=incremental
            )
        if has_blocking(diagnostics):
            result = replace(result, verdict="withheld")
        elif metric == self.experiment.split.metric:
            get_lift = partial(self._find_valid_lift, cell, metric)
            verdict, decided_on = decide_verdict(self.experiment, self.last_day, get_lift)
            result = replace(result, verdict=verdict, decided_on=decided_on)
            if has_opposite_effect(self.experiment, self.last_day, test.p_value):
                diagnostics.append(_diagnose_opposite_effect(result))
        return _add_return(result, change, with_cooldown), diagnostics

    def _measure_lift(self, cell: int, metric: str, end: dt.date) -> Lift:
        experiment = self.experiment
        return estimate_lift(
            self.get_panel(metric),
            replace(experiment.split, metric=metric),
            start=experiment.start,
            end=end,
            starts=experiment.effective_starts,
            method=experiment.method,
            cell=cell or None,
            exclusions=experiment.exclusions,
            cooldown_start=experiment.end + DAY,
            apply_acceptance=self._apply_acceptance,
            by_location=self.by_location and (cell, end) == (ALL_CELLS, self.end),
        )

    def _find_valid_lift(self, cell: int, metric: str, end: dt.date) -> Lift | None:
        try:
            lift = self.get_lift(cell, metric, end)
        except DataError:  # no day up to `end` can be compared
            return None
        return lift if lift.is_valid else None

    def _apply_acceptance(self, diagnostic: Diagnostic) -> Diagnostic:
        for number, amendment in enumerate(self.experiment.amendments, 1):
            if diagnostic.is_blocking and amendment.accepts(diagnostic):
                message = f"{diagnostic.message} Amendment {number} accepts it."
                return replace(diagnostic, severity="warning", message=message)
        return diagnostic

    def _measure_spend(self, cell: int, lift: Lift) -> SpendChange:
        if self.spend is None:
            return SpendChange(None)
        split = self.experiment.split
        location_ids = split.cells[cell - 1] if cell else split.test_locations
        return measure_spend(
            self.spend, self.daily, self.experiment, location_ids, ~lift.is_left_out
        )


def get_last_day(daily: pd.DataFrame, period_days: int) -> dt.date:
    """Return the last day of the newest row."""
    newest_date: dt.date = daily["date"].max().date()
    return newest_date + (period_days - 1) * DAY


def to_daily_results(frame: pd.DataFrame) -> tuple[DailyResult, ...]:
    return tuple(
        DailyResult(**row) for row in frame.assign(date=frame["date"].dt.date).to_dict("records")
    )


def _to_location_results(frame: pd.DataFrame) -> tuple[LocationResult, ...]:
    rows = frame.rename(columns={"start": "start_date"}).replace({math.nan: None})
    return tuple(LocationResult(**row) for row in rows.to_dict("records"))


def _diagnose_opposite_effect(result: Result) -> Diagnostic:
    found, tested = ("rise", "fall") if result.lift > 0 else ("fall", "rise")
    message = (
        f"The data points to a {found} in {result.metric}, but the test is one-sided, for a "
        f"{tested}, so that is no verdict. Only a new test can confirm it."
    )
    return Diagnostic("opposite_effect", "warning", message)


def _append_cooldown(test: pd.DataFrame, with_cooldown: pd.DataFrame) -> pd.DataFrame:
    """The test's days as they were judged, then the cooldown's, in one running total."""
    days = pd.concat(
        [test, with_cooldown[with_cooldown["date"] > test["date"].max()]], ignore_index=True
    )
    cumulative = (days["observed"] - days["predicted"]).cumsum()
    margin = days["cumulative_high"] - days["cumulative"]
    return days.assign(
        cumulative=cumulative,
        cumulative_low=cumulative - margin,
        cumulative_high=cumulative + margin,
    )


def _add_return(result: Result, change: SpendChange, lift: Lift) -> Result:
    """Add iROAS. In a go-dark test both changes are negative, so the ratio keeps its meaning."""
    if change.incremental is None:
        return result
    spend, iroas = change.incremental, result.total_incremental / change.incremental
    lift_error = lift.standard_error * lift.predicted
    # The error of the usual spend adds to that of the incremental, by the delta method.
    inflation = math.hypot(1, iroas * change.standard_error / lift_error)
    margin = inflation * (result.total_incremental_high - result.total_incremental) / abs(spend)
    degrees_of_freedom = max(lift.degrees_of_freedom, 3.0)  # the error is Student's t, not normal
    deviation = inflation * lift_error * math.sqrt(degrees_of_freedom / (degrees_of_freedom - 2))

    def compute_cost(units_per_spend: float) -> float | None:
        return 1 / units_per_spend if not result.is_money and units_per_spend > 0 else None

    return replace(
        result,
        incremental_spend=spend,
        uncounted_spend=change.uncounted,
        iroas=iroas,
        iroas_low=iroas - margin,
        iroas_high=iroas + margin,
        iroas_standard_error=deviation / abs(spend),
        cost_per_unit=compute_cost(iroas),
        cost_per_unit_low=compute_cost(iroas + margin),
        cost_per_unit_high=compute_cost(iroas - margin),
    )
