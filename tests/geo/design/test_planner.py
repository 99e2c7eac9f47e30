"""`plan_scenarios`, and the choice of a design for a budget."""

import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import stats

from geoab_tasks import geo
from geoab_tasks.errors import DataError
from geoab_tasks.geo.design.budgets import raise_mde
from geoab_tasks.geo.design.inputs import build_design_inputs
from geoab_tasks.geo.design.search_method import SearchMethod
from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(30, 182, seed=3, events=False)
DAILY = MARKET.to_daily().assign(revenue=lambda rows: 30 * rows["orders"])
DURATIONS_DAYS = [21, 28, 35, 42]
# Of MDEs one week apart. Counting noise alone gives 1.15 from 21 to 28 days, as does a random walk.
MAX_WEEKLY_RATIO = 1.25
MAX_SIMULATED_WEEKLY_RATIO = 1.5  # 30 locations with incidents, and only 26 weeks of backtests


def plan(daily=DAILY, **arguments):
    return geo.plan_scenarios(daily, None, **{"durations_days": [21, 28]} | arguments)


def assert_smooth_and_monotone(table, max_weekly_ratio):
    log_mdes = np.log(table.pivot(index="duration_days", columns="budget", values="mde"))
    assert (log_mdes.diff(axis=1).iloc[:, 1:] <= 0).all(axis=None)
    assert log_mdes.diff().abs().max(axis=None) < np.log(max_weekly_ratio)


@pytest.fixture(scope="module")
def table():
    return plan(durations_days=[28, 21, 28], test_shares=[0.3, 0.2], cost_per_incremental_order=5)


def test_each_share_keeps_its_arms_at_every_duration(table):
    scenarios = list(zip(table["test_share"], table["duration_days"], strict=True))
    assert scenarios == [(0.2, 21), (0.2, 28), (0.3, 21), (0.3, 28)]
    assert list(table["actual_share"]) == pytest.approx(list(table["test_share"]), rel=0.1)
    assert table["design_id"].is_unique
    assert len({(split.cells, split.control_locations) for split in table["split"]}) == 2


def test_each_row_agrees_with_the_assessment_of_its_split(table):
    for row in table.itertuples():
        assessment = geo.assess_split(DAILY, row.split, cost_per_incremental_order=5)
        assert (row.design_id, row.is_testable) == (row.split.design_id, assessment.is_testable)
        assert (row.mde, row.incremental_needed, row.spend_needed) == pytest.approx(
            (assessment.mde, assessment.incremental_needed, assessment.budget_needed)
        )


def test_spending_what_is_needed_gives_the_planned_power(table):
    budget = table["spend_needed"][1]
    row = plan(test_shares=[0.2], budgets=[budget], cost_per_incremental_order=5).iloc[1]
    assert (row["expected_lift"], row["power"]) == pytest.approx((row["mde"], 0.8))


def test_a_return_at_break_even_is_shown_as_often_as_a_false_alarm():
    chances = [
        plan(budgets=[5000], test_shares=[0.3], assumed_return=value, break_even_return=2)[
            "break_even_chance"
        ][1]
        for value in (1, 2, 4)
    ]
    assert chances[0] < chances[1] < chances[2]
    assert chances[1] == pytest.approx(0.05)


def test_the_break_even_chance_is_that_of_the_readouts_interval():
    """With the planned return, and noise at the chance's quantile, the interval begins at 1."""
    orders = pd.Series(np.random.default_rng(0).poisson(100, len(DAILY)), dtype=float)
    daily = DAILY.assign(orders=orders, revenue=30 * orders)  # no incident widens the readout
    dates = {"start": MARKET.get_date(154), "end": MARKET.get_date(181)}
    row = plan(daily, durations_days=[28], start=dates["start"], assumed_return=3).iloc[0]
    split = replace(row["split"], metric="revenue")
    assessment = geo.assess_split(daily, split, start=dates["start"])
    quantile = stats.t.ppf(1 - row["break_even_chance"], assessment.degrees_of_freedom)
    noise = assessment.standard_error * quantile

    is_treated = daily["location_id"].isin(split.test_locations)
    is_treated &= daily["date"] >= pd.Timestamp(dates["start"])
    factor = (1 + noise) / (1 + geo.measure_lift(daily, split, **dates).relative)
    factor += 3 * row["spend_needed"] / daily["revenue"][is_treated].sum()
    daily.loc[is_treated, ["orders", "revenue"]] *= factor
    lowest_incremental, _ = geo.measure_lift(daily, split, **dates).incremental_interval
    assert lowest_incremental / row["spend_needed"] == pytest.approx(1, abs=0.15)


@settings(max_examples=3, phases=[Phase.generate])
@given(seed=st.integers(0, 1000), mean_orders=st.sampled_from([3, 150]))
def test_any_market_is_smooth_in_duration_and_monotone_in_budget(seed, mean_orders):
    daily = simulate_market(30, 182, seed=seed, mean_orders=mean_orders).to_daily()
    budgets = mean_orders * np.geomspace(10, 60, 3)
    assert_smooth_and_monotone(
        plan(daily, durations_days=DURATIONS_DAYS, budgets=budgets, cost_per_incremental_order=1),
        MAX_SIMULATED_WEEKLY_RATIO,
    )


@pytest.mark.parametrize(
    ("name", "first_day", "start"),
    [
        ("recruit", "2016-07-15", "2017-03-01"),
        ("olist", "2017-03-01", "2018-06-01"),
        ("walmart", "2010-02-05", "2012-06-01"),
    ],
)
def test_real_markets_are_smooth_in_duration_and_monotone_in_budget(
    shared_data, name, first_day, start
):
    daily = pd.read_csv(shared_data / name / "daily.csv.gz", dtype={"location_id": str})
    daily = daily[daily["date"].between(first_day, start, inclusive="left")]
    monthly_orders = 30 * daily["orders"].sum() / np.ptp(pd.to_datetime(daily["date"])).days
    budgets = monthly_orders * np.geomspace(0.002, 0.1, 3)
    table = plan(
        daily, durations_days=DURATIONS_DAYS, budgets=budgets, cost_per_incremental_order=1
    )
    assert_smooth_and_monotone(table, MAX_WEEKLY_RATIO)
    assert table["actual_share"].nunique() > 1


def test_design_split_is_never_worse_with_more_budget():
    options = {"cost_per_incremental_order": 1}
    with pytest.raises(geo.InfeasibleDesignError) as error:
        geo.design_split(DAILY, None, budget=1, **options)
    budgets = error.value.nearest * np.array([1, 2, 30])
    splits = [geo.design_split(DAILY, None, budget=budget, **options) for budget in budgets]
    mdes = [split.mde for split in splits]
    assert mdes == sorted(mdes, reverse=True)
    assert mdes[0] > mdes[-1]
    assert splits[-1] == geo.design_split(DAILY, None)
    assert list(plan(durations_days=[28], budgets=budgets, **options)["split"]) == splits


def test_no_budget_gets_a_design_that_is_too_noisy_to_launch():
    daily = simulate_market(30, 182, seed=1, mean_orders=3).to_daily()
    row = plan(daily, durations_days=[28], budgets=[1], cost_per_incremental_order=1).iloc[0]
    assert row["spend_needed"] > row["budget"]
    assert row["mde"] <= 0.5


def test_a_cheaper_design_that_backtests_better_is_widened_for_its_launch(table):
    split = table["split"][1]
    estimator = SearchMethod(build_design_inputs(DAILY, None, None, geo.DesignOptions())).estimator
    assert raise_mde(split, 0.9 * split.mde, estimator, 0) == split
    widened = raise_mde(split, 1.3 * split.mde, estimator, 0)
    assert 1.3 <= widened.mde / split.mde < 1.35
    assert geo.assess_split(DAILY, widened).mde == pytest.approx(widened.mde)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"durations_days": []}, "durations_days needs at least one"),
        ({"durations_days": [0]}, "durations_days.0"),
        ({"durations_days": range(7, 20)}, "durations_days has 13 values, and the limit is 12"),
        ({"durations_days": range(1, 12), "budgets": range(1, 12)}, "121, and the limit is 120"),
        ({"test_shares": [20]}, "test_shares.0: .* less than 1"),
        ({"test_shares": [0.0001]}, "nearest feasible value is test_share"),
        ({"budgets": [1000]}, "without a cost"),
        ({"budgets": [np.nan], "assumed_return": 2}, "budgets.0"),
        ({"daily": MARKET.to_daily(), "assumed_return": 2}, "have no revenue"),
        ({"daily": MARKET.to_weeks().to_daily(), "durations_days": [10, 28]}, "Use 7 or 14"),
    ],
)
def test_invalid_scenarios_are_rejected(arguments, message):
    with pytest.raises(DataError, match=message):
        plan(**arguments)


def test_the_other_options_are_those_of_design_split():
    planned, designed = (
        inspect.signature(function).parameters
        for function in (geo.plan_scenarios, geo.design_split)
    )
    for name in designed.keys() - {"duration_days", "test_share", "budget"}:
        assert planned[name] == designed[name]
