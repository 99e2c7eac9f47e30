"""Compares tests of several durations, test shares and budgets. See docs/methods/planning.md."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import tee

import pandas as pd

from geoab_tasks.config.scenarios import Scenarios
from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_percent
from geoab_tasks.geo.data.history import select_history
from geoab_tasks.geo.data.panel import Panel, build_membership_mask, build_panel
from geoab_tasks.geo.data.periods import require_whole_periods
from geoab_tasks.geo.data.screening import screen_timeline
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.data.timeline import build_timeline
from geoab_tasks.geo.design.aa_check import run_aa_check
from geoab_tasks.geo.design.assessment import explain_untestable
from geoab_tasks.geo.design.budgets import select_candidate
from geoab_tasks.geo.design.calibration import list_mdes, measure_cell_errors
from geoab_tasks.geo.design.inputs import DesignInputs
from geoab_tasks.geo.design.method import KChoice
from geoab_tasks.geo.design.search_method import SearchMethod
from geoab_tasks.geo.design.volumes import IncrementalCost, estimate_test_volume
from geoab_tasks.geo.estimation.backtest import BacktestErrors
from geoab_tasks.geo.estimation.weighted import WeightedEstimator

# Relative to a requested test share. The second applies if no split lies within the first.
SHARE_TOLERANCES = (0.10, 0.25)
MIN_EXCESS_LIFT = -0.99  # over break-even; the power is defined above -1
_STORED_DESIGN_CAVEAT = (
    "An earlier plan or run stored this design. Its figures come from the backtests that it was "
    "stored with, as those of a launch do."
)


@dataclass(frozen=True)
class _Row:
    """The columns are described in docs/geo-tests.md. NaN marks a value that needs an option."""

    duration_days: int
    test_share: float
    budget: float
    design_id: str
    mde: float
    incremental_needed: float
    spend_needed: float
    expected_lift: float
    power: float
    break_even_chance: float
    actual_share: float
    is_testable: bool
    reason: str | None
    split: Split


def adopt_stored_split(split: Split, stored: Split | None) -> Split:
    """Return `split` as a launch takes it. Its `mde` must be measured again if it changes.

    Designs are write-once, so a launch repeats the folds with which the id was first stored.
    """
    if stored is None:
        return split
    exclude_dates = tuple(sorted({*stored.exclude_dates, *split.exclude_dates}))
    if (stored.calibration, exclude_dates) == (split.calibration, split.exclude_dates):
        return split
    caveats, own, adopted = split.caveats, split.calibration, stored.calibration
    if own and adopted and adopted.history_end > own.history_end:
        caveats += (
            f"This design was first stored with later data, to {adopted.history_end}, and keeps "
            "those backtests. A launch that starts by that day must be forced.",
        )
    return replace(split, calibration=adopted, exclude_dates=exclude_dates, caveats=caveats)


class Planner:
    """All scenarios share the screened history and the noise models of `inputs`."""

    def __init__(
        self,
        inputs: DesignInputs,
        scenarios: Scenarios,
        find_stored_split: Callable[[str], Split | None] = lambda design_id: None,
    ) -> None:
        """`inputs.options` has the longest duration. `find_stored_split` takes a design id."""
        options = inputs.options
        assert options.duration_days == scenarios.durations_days[-1]
        self.inputs, self.scenarios = inputs, scenarios
        self.budgets = scenarios.budgets or ((options.budget,) if options.budget else ())
        self.cost = options.incremental_cost
        if scenarios.assumed_return:
            self._require_return_metric()
            self.cost = self.cost or IncrementalCost(
                scenarios.return_metric, 1 / scenarios.assumed_return
            )
        if self.budgets and not self.cost:
            raise DataError(
                "A budget cannot be converted to a lift without a cost. Set "
                "cost_per_incremental_order or cost_per_incremental_unit, or give assumed_return."
            )
        for duration_days in scenarios.durations_days:
            require_whole_periods(duration_days, "duration_days", inputs.timeline.period_days)
        self._search = SearchMethod(inputs)
        self._clusterings = self._search.cluster()
        self._find_stored_split = find_stored_split
        self._estimators: dict[tuple[object, ...], WeightedEstimator] = {}
        # Several budgets may share one design. The keys are its id, and the measured metric.
        self._splits: dict[str, Split] = {}
        self._untestable_reasons: dict[str, str | None] = {}
        self._cell_errors: dict[tuple[str, str], list[BacktestErrors]] = {}

    def build_table(self) -> pd.DataFrame:
        """Return one row per scenario, by test share, budget and duration."""
        rows = [
            vars(self._build_row(self._get_launched_split(split), test_share, budget))
            for test_share, budget, splits in self._iterate_selections()
            for split in splits
        ]
        return pd.DataFrame(rows).astype({"reason": "str"})

    def _iterate_selections(self) -> Iterator[tuple[float | None, float | None, tuple[Split, ...]]]:
        """Yield a test share, a budget, and the split that is chosen for them at each duration."""
        search, durations_days = self._search, self.scenarios.durations_days
        if self.budgets and self.cost and not self.scenarios.test_shares:
            candidates = search.iterate_candidates(self._clusterings, durations_days, self.cost)
            for budget, copy in zip(self.budgets, tee(candidates, len(self.budgets)), strict=True):
                yield None, budget, select_candidate(copy, budget).splits
            return
        for test_share in self.scenarios.test_shares or (None,):
            choice = self._choose_for_share(test_share)
            splits = search.design_durations(self._clusterings, choice, durations_days)
            for optional_budget in self.budgets or (None,):
                yield test_share, optional_budget, splits

    def _choose_for_share(self, test_share: float | None) -> KChoice:
        if test_share is None:
            return self._search.require_choice(self._clusterings)
        narrow, wide = (
            (round(test_share * (1 - tolerance), 4), min(round(test_share * (1 + tolerance), 4), 1))
            for tolerance in SHARE_TOLERANCES
        )
        choice = self._search.find_choice(self._clusterings, "min_mde", narrow)
        return choice or self._search.require_choice(self._clusterings, wide)

    def _get_launched_split(self, split: Split) -> Split:
        """Return the first split with this design id: a stored one, or else this plan's first."""
        design_id = split.design_id
        if design_id not in self._splits:
            launched = adopt_stored_split(split, self._find_stored_split(design_id))
            if launched is not split:
                mde = max(list_mdes(self._get_cell_errors(launched, split.metric), launched))
                is_changed = format_percent(mde) != format_percent(split.mde)
                caveats = launched.caveats + (_STORED_DESIGN_CAVEAT,) * is_changed
                launched = replace(launched, mde=mde, caveats=caveats)
            self._splits[design_id] = launched
        return self._splits[design_id]

    def _build_row(self, split: Split, test_share: float | None, budget: float | None) -> _Row:
        assert split.mde is not None
        is_test = build_membership_mask(self.inputs.timeline.location_ids, split.test_locations)
        actual_share = float(self.inputs.shares @ is_test)
        spend_needed = self._search.estimate_spend(split, self.cost) if self.cost else math.nan
        expected_lift = split.mde * budget / spend_needed if budget else math.nan
        reason = self._explain_untestable(split, split.mde)
        return _Row(
            duration_days=split.duration_days,
            test_share=test_share or actual_share,
            budget=budget or math.nan,
            design_id=split.design_id,
            mde=split.mde,
            incremental_needed=split.mde * self._estimate_volume(split, split.metric),
            spend_needed=spend_needed,
            expected_lift=expected_lift,
            power=self._compute_power(split, split.metric, expected_lift) if budget else math.nan,
            break_even_chance=self._compute_break_even_chance(split, budget or spend_needed),
            actual_share=actual_share,
            is_testable=reason is None,
            reason=reason,
            split=split,
        )

    def _estimate_volume(self, split: Split, metric: str) -> float:
        return estimate_test_volume(self._get_history(split, metric), split)

    def _compute_break_even_chance(self, split: Split, spend: float) -> float:
        """The return's interval lies above break-even if the lift beyond it is significant."""
        scenarios, metric = self.scenarios, self.scenarios.return_metric
        if scenarios.assumed_return is None:
            return math.nan
        excess = spend * (scenarios.assumed_return - scenarios.break_even_return)
        if (volume := self._estimate_volume(split, metric)) <= 0:
            return math.nan
        return self._compute_power(split, metric, max(excess / volume, MIN_EXCESS_LIFT))

    def _compute_power(self, split: Split, metric: str, true_lift: float) -> float:
        """Return the least power of any cell, for a `true_lift` in `metric`."""
        distributions = (errors.distribution for errors in self._get_cell_errors(split, metric))
        return min(errors.compute_power(true_lift, split.alpha) for errors in distributions)

    def _get_cell_errors(self, split: Split, metric: str) -> list[BacktestErrors]:
        key = split.design_id, metric
        if key not in self._cell_errors:
            estimator = self._get_estimator(split, metric)
            self._cell_errors[key] = measure_cell_errors(estimator, split, self.inputs.wait_days)
        return self._cell_errors[key]

    def _explain_untestable(self, split: Split, mde: float) -> str | None:
        """Apply the checks of a launch."""
        if split.design_id not in self._untestable_reasons:
            history = self._get_history(split, split.metric)
            searched = history.select_locations(split.searched_locations)
            aa_lift, _ = run_aa_check(searched, split, "weighted")
            reason = explain_untestable(split, mde, aa_lift, history.period_days)
            self._untestable_reasons[split.design_id] = reason
        return self._untestable_reasons[split.design_id]

    def _require_return_metric(self) -> None:
        metric = self.scenarios.return_metric
        if metric not in self.inputs.daily or self.inputs.get_history(metric).values.sum() <= 0:
            raise DataError(
                f"assumed_return is incremental {metric} per unit of spend, and the orders have "
                f"no {metric}. Add it, or name another amount of money as return_metric."
            )

    def _get_history(self, split: Split, metric: str) -> Panel:
        options = self.inputs.options
        if set(split.exclude_dates) == set(options.exclude_dates):
            return self.inputs.get_history(metric)
        panel = build_panel(self.inputs.daily, metric)
        return select_history(panel, options.start, split.exclude_dates, options.treated)

    def _get_estimator(self, split: Split, metric: str) -> WeightedEstimator:
        """A stored split may have been searched on other locations and dates than `inputs`."""
        options = self.inputs.options
        key = metric, frozenset(split.searched_locations), frozenset(split.exclude_dates)
        usable_ids = frozenset(self.inputs.timeline.location_ids)
        if key == (options.metric, usable_ids, frozenset(options.exclude_dates)):
            return self._search.estimator
        if key not in self._estimators:
            history = self._get_history(split, metric)
            searched = history.select_locations(split.searched_locations)
            timeline = screen_timeline(build_timeline(searched, history.next_day)).timeline
            self._estimators[key] = WeightedEstimator(timeline)
        return self._estimators[key]
