"""The Python interface to the search method and the planner."""

import datetime as dt
from collections.abc import Iterable, Mapping

import pandas as pd

from geoab_tasks.choices import Alternative
from geoab_tasks.config.design import MAX_DESIGNS
from geoab_tasks.config.scenarios import Scenarios
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.split import Split, Treated
from geoab_tasks.geo.design.inputs import build_design_inputs
from geoab_tasks.geo.design.method import Designs
from geoab_tasks.geo.design.options import DesignOptions
from geoab_tasks.geo.design.planner import Planner
from geoab_tasks.geo.design.search_method import SearchMethod
from geoab_tasks.parallel import limit_blas_threads

_DEFAULTS = DesignOptions()


def design_split(
    daily: pd.DataFrame,
    locations: pd.DataFrame | None,
    *,
    segment_mix: pd.DataFrame | None = None,
    metric: str = _DEFAULTS.metric,
    duration_days: int = _DEFAULTS.duration_days,
    start: dt.date | str | None = None,
    alpha: float = _DEFAULTS.alpha,
    alternative: Alternative = _DEFAULTS.alternative,
    power: float = _DEFAULTS.power,
    test_share: tuple[float, float] | None = None,
    cells: int = _DEFAULTS.cells,
    k: int | None = None,
    group_by: str | None = None,
    force_test: Iterable[str] = (),
    force_control: Iterable[str] = (),
    exclude: Iterable[str] | Mapping[str, str] = (),
    exclude_dates: Iterable[dt.date] = (),
    treated: Iterable[Treated] = (),
    min_separation_km: float | None = None,
    max_imbalance: float | None = None,
    max_targets_per_arm: int | None = None,
    budget: float | None = None,
    cost_per_incremental_order: float | None = None,
    cost_per_incremental_unit: float | None = None,
    seed: int = _DEFAULTS.seed,
) -> Split:
    """Find the split with the smallest minimum detectable effect (MDE).

    A constraint left at None has a soft default, and `Split.caveats` says if it was relaxed.

    Args:
        daily: Rows of (date, location_id, `metric`). A missing row is a zero. If all dates are
            on one weekday, each row is the week that begins on its date.
        locations: Rows of (location_id, latitude, longitude), in degrees, and optionally
            `steerable` and groupings. With None, or without coordinates, each location or
            group is a region.
        segment_mix: Rows of (location_id, segment_id, volume) on which to balance the arms.
        metric: The column of `daily` that the test measures.
        duration_days: The length of the test; whole weeks with weekly rows.
        start: The planned first day; later rows are ignored. Default: the day after `daily`.
        alpha: The significance level.
        alternative: "two-sided", or "greater" or "less" to test only for a rise or a fall.
        power: The probability of detecting a lift equal to the MDE.
        test_share: The minimum and maximum share of the market in all cells together.
            Default: 0.25 to 0.35, or 0.35 to 0.50 with several cells.
        cells: The number of test cells, which share one control.
        k: The number of clusters. Default: the one of least modelled error.
        group_by: A column of `locations`, such as "state". Each group stays in one arm.
        force_test: Ids of locations that must be tested.
        force_control: Ids of locations that must be controls.
        exclude: Ids of locations in neither arm, or a mapping from id to reason.
        exclude_dates: Dates to leave out of the history.
        treated: Locations and dates of other experiments.
        min_separation_km: The minimum distance between locations in different arms.
            Default: 25, or a tenth of the market's radius if that is less.
        max_imbalance: The maximum total variation distance between a cell's mix of size classes
            and the market's. Default: 0.2.
        max_targets_per_arm: The maximum number of locations, or of groups, in each arm or cell.
        budget: The maximum cost of a lift that equals the MDE. It requires one of these costs:
        cost_per_incremental_order: For orders, which are assumed to share the lift in `metric`.
        cost_per_incremental_unit: For one unit of `metric` itself.
        seed: The seed of the search.

    Raises:
        InfeasibleDesignError: No split meets the constraints that are set.
        DataError: An option or a frame is invalid, or the history is too short.
    """
    options = DesignOptions.from_arguments(locals())
    with limit_blas_threads():
        inputs = build_design_inputs(daily, locations, segment_mix, options)
        return SearchMethod(inputs).run().splits[0]


def explore_designs(
    daily: pd.DataFrame,
    locations: pd.DataFrame | None,
    *,
    count: int = 3,
    segment_mix: pd.DataFrame | None = None,
    metric: str = _DEFAULTS.metric,
    duration_days: int = _DEFAULTS.duration_days,
    start: dt.date | str | None = None,
    alpha: float = _DEFAULTS.alpha,
    alternative: Alternative = _DEFAULTS.alternative,
    power: float = _DEFAULTS.power,
    test_share: tuple[float, float] | None = None,
    cells: int = _DEFAULTS.cells,
    k: int | None = None,
    group_by: str | None = None,
    force_test: Iterable[str] = (),
    force_control: Iterable[str] = (),
    exclude: Iterable[str] | Mapping[str, str] = (),
    exclude_dates: Iterable[dt.date] = (),
    treated: Iterable[Treated] = (),
    min_separation_km: float | None = None,
    max_imbalance: float | None = None,
    max_targets_per_arm: int | None = None,
    budget: float | None = None,
    cost_per_incremental_order: float | None = None,
    cost_per_incremental_unit: float | None = None,
    seed: int = _DEFAULTS.seed,
) -> Designs:
    """Return the split of `design_split`, up to `count` - 1 alternatives, and the MDE for each K.

    The other arguments and the errors are those of `design_split`.
    """
    options = DesignOptions.from_arguments(locals())
    if not 1 <= count <= MAX_DESIGNS:
        raise DataError(f"count={count} must be from 1 to {MAX_DESIGNS}.")
    with limit_blas_threads():
        inputs = build_design_inputs(daily, locations, segment_mix, options)
        return SearchMethod(inputs, split_count=count, scores_each_k=True).run()


def plan_scenarios(
    daily: pd.DataFrame,
    locations: pd.DataFrame | None,
    *,
    durations_days: Iterable[int],
    test_shares: Iterable[float] | None = None,
    budgets: Iterable[float] | None = None,
    assumed_return: float | None = None,
    break_even_return: float = 1.0,
    return_metric: str = "revenue",
    segment_mix: pd.DataFrame | None = None,
    metric: str = _DEFAULTS.metric,
    start: dt.date | str | None = None,
    alpha: float = _DEFAULTS.alpha,
    alternative: Alternative = _DEFAULTS.alternative,
    power: float = _DEFAULTS.power,
    cells: int = _DEFAULTS.cells,
    k: int | None = None,
    group_by: str | None = None,
    force_test: Iterable[str] = (),
    force_control: Iterable[str] = (),
    exclude: Iterable[str] | Mapping[str, str] = (),
    exclude_dates: Iterable[dt.date] = (),
    treated: Iterable[Treated] = (),
    min_separation_km: float | None = None,
    max_imbalance: float | None = None,
    max_targets_per_arm: int | None = None,
    cost_per_incremental_order: float | None = None,
    cost_per_incremental_unit: float | None = None,
    seed: int = _DEFAULTS.seed,
) -> pd.DataFrame:
    """Compare tests of several durations, by test share or by budget.

    A share or a budget has the same arms at every duration, and no MDE rises with the budget.
    The arguments that are not described here are those of `design_split`.

    Args:
        durations_days: Up to 12 lengths of test.
        test_shares: Up to 8 shares of the market. Default: chosen for each budget, or as in
            `design_split`.
        budgets: Up to 12 amounts to spend. They require a cost, or `assumed_return`.
        assumed_return: The true incremental `return_metric` per unit of spend.
        break_even_return: The return at which the spend pays for itself.
        return_metric: The column of `daily` in which returns are measured.

    Returns:
        One row per scenario, at most 120: duration_days, test_share, budget, design_id, mde,
        incremental_needed, spend_needed, expected_lift, power, break_even_chance, actual_share,
        is_testable, reason and split. A value that requires an absent argument is NaN.

    Raises:
        InfeasibleDesignError: No split meets the constraints that are set, or a test share.
        DataError: An argument or a frame is invalid, or the history is too short.
    """
    scenarios = Scenarios.from_arguments(locals())
    options = DesignOptions.from_arguments(
        locals() | {"duration_days": scenarios.durations_days[-1]}
    )
    with limit_blas_threads():
        inputs = build_design_inputs(daily, locations, segment_mix, options)
        return Planner(inputs, scenarios).build_table()
