"""Incremental spend, on small tables whose answer is plain."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.experiments.analysis.spend import Spend, measure_spend
from geoab_tasks.geo import Split
from geoab_tasks.geo.design.experiment import Experiment

START = dt.date(2026, 3, 1)
SPLIT = Split.from_locations(test=["t1", "t2"], control=["c1", "c2"], duration_days=10)
DATES = pd.date_range(end="2026-03-10", periods=38)
GRID = pd.MultiIndex.from_product([DATES, SPLIT.locations], names=["date", "location_id"])
DAILY = GRID.to_frame(index=False).assign(orders=5.0)


def build_costs(*, test=(None, None), control=(None, None), channel="tv"):
    """Each arm's cost a day and location, (before, during). None is no row."""
    is_during = (DAILY["date"] >= pd.Timestamp(START)).to_numpy(int)
    is_test = DAILY["location_id"].isin(SPLIT.test_locations).to_numpy(int)
    cost = np.array([control, test], float)[is_test, is_during]
    return DAILY.assign(channel=channel, cost=cost).dropna()


def measure_change(
    rows, test_type="hold-back", channel="tv", *, omits_zeros=False, days=DATES[-10:]
):
    plan = Experiment("spring", SPLIT, START, channel=channel, test_type=test_type)
    is_counted = pd.DataFrame(True, days, list(SPLIT.locations))
    return measure_spend(Spend(rows, omits_zeros), DAILY, plan, SPLIT.test_locations, is_counted)


@pytest.mark.parametrize(
    ("test_type", "rows", "incremental"),
    [
        ("hold-back", build_costs(test=(None, 10)), 200),
        ("hold-back", build_costs(test=(0, 10), control=(0, 0)), 200),
        ("heavy-up", build_costs(test=(10, 25), control=(10, 10)), 300),
        ("heavy-up", build_costs(test=(10, 25), control=(10, 11)), 280),
        ("heavy-up", build_costs(test=(10, 25)), 300),
        ("go-dark", build_costs(test=(10, 0), control=(20, 20)), -200),
    ],
)
def test_only_spend_beyond_the_usual_counts(test_type, rows, incremental):
    found = measure_change(rows, test_type)
    assert (found.incremental, found.diagnostics) == (pytest.approx(incremental), ())


def test_a_hold_back_of_a_channel_that_was_running_counts_the_rise():
    found = measure_change(build_costs(test=(4, 10), control=(4, 4)))
    assert found.incremental == 120
    assert "only the rise counts" in found.diagnostics[0].message


def test_channels_add_up_unless_one_is_named():
    always_on = build_costs(test=(7, 7), control=(7, 7), channel="search")
    rows = pd.concat([build_costs(test=(None, 10)), always_on])
    assert measure_change(rows, channel=None).incremental == 200
    assert measure_change(rows, channel="TV").incremental == 200
    assert (
        "Its channels are search, tv"
        in measure_change(rows, channel="radio").diagnostics[0].message
    )


@pytest.mark.parametrize(
    ("test_type", "rows", "incremental", "uncounted"),
    [
        ("hold-back", build_costs(test=(None, 10)), 180, 20),
        ("heavy-up", build_costs(test=(10, 25), control=(10, 10)), 270, 30),
        ("go-dark", build_costs(test=(10, 0), control=(20, 20)), -180, -20),
    ],
)
def test_spend_on_a_day_whose_orders_are_left_out_is_kept_apart(
    test_type, rows, incremental, uncounted
):
    change = measure_change(rows, test_type, days=DATES[-9:])
    assert (change.incremental, change.uncounted) == pytest.approx((incremental, uncounted))
    assert measure_change(rows, test_type).uncounted is None


@pytest.mark.parametrize("omits_zeros", [False, True])
def test_a_missing_day_or_a_blank_cost_is_never_zero(omits_zeros):
    rows = build_costs(test=(None, 10))
    blank = rows.assign(cost=rows["cost"].mask(rows.index == rows.index[0]))
    for faulty in rows[rows["date"] != "2026-03-04"], blank:
        found = measure_change(faulty, omits_zeros=omits_zeros)
        assert found.incremental is None
        assert "tv spend is unknown" in found.diagnostics[0].message


def test_a_missing_row_is_zero_only_with_spend_omits_zeros():
    rows = build_costs(test=(10, None), control=(10, 10))
    assert measure_change(rows, "go-dark").incremental is None
    assert measure_change(rows, "go-dark", omits_zeros=True).incremental == -200


@pytest.mark.parametrize(
    ("test_type", "rows", "message"),
    [
        ("heavy-up", build_costs(test=(None, 25), control=(None, 10)), "usual tv spend is unknown"),
        ("heavy-up", build_costs(test=(10, 10), control=(10, 10)), "should rise"),
        ("go-dark", build_costs(test=(10, 20), control=(10, 10)), "should fall"),
        ("hold-back", build_costs(test=(0, 0)), "should rise"),
    ],
)
def test_no_return_is_given_on_a_change_that_is_unknown_or_absent(test_type, rows, message):
    found = measure_change(rows, test_type)
    assert found.incremental is None
    assert message in found.diagnostics[-1].message


@pytest.mark.parametrize(("control_cost", "severity"), [(0.3, "warning"), (1, "blocking")])
def test_spend_that_leaks_into_control_blocks_once_it_matters(control_cost, severity):
    (leak,) = measure_change(build_costs(test=(None, 10), control=(None, control_cost))).diagnostics
    assert (leak.code, leak.severity, leak.location_ids) == ("spend_leak", severity, ("c1", "c2"))


def test_a_change_in_the_controls_spend_is_reported():
    (drift,) = measure_change(build_costs(test=(10, 0), control=(10, 20)), "go-dark").diagnostics
    assert drift.code == "control_spend_changed"
    assert "+100%" in drift.message


def test_the_error_of_an_erratic_usual_spend_is_calibrated():
    rows, rng = build_costs(test=(10, 25), control=(10, 10)), np.random.default_rng(0)
    changes = [
        measure_change(rows.assign(cost=rows["cost"] + rng.normal(0, 2, len(rows))), "heavy-up")
        for _ in range(40)
    ]
    claimed = np.mean([found.standard_error for found in changes])
    assert np.std([found.incremental for found in changes]) == pytest.approx(claimed, rel=0.3)


@pytest.mark.parametrize("omits_zeros", [False, True])
@pytest.mark.parametrize("day_count", [1, 10])
def test_weekly_rows_are_never_read_as_one_days_spend(omits_zeros, day_count):
    rows = build_costs(test=(0, 70), control=(0, 0))
    rows = rows[rows["date"].dt.day_of_week == START.weekday()]
    change = measure_change(rows, omits_zeros=omits_zeros, days=DATES[-10:][:day_count])
    assert change.incremental is None
    assert 'period = "week"' in change.diagnostics[0].message


@pytest.mark.parametrize("offset_days", range(7))
@pytest.mark.parametrize(("test_type", "costs"), [("hold-back", (0, 10)), ("go-dark", (10, 0))])
def test_weekly_spend_must_begin_its_weeks_with_the_test(offset_days, test_type, costs):
    """The weeks of spend begin `offset_days` before the start, and are spread over their days."""
    rows = build_costs(test=costs, control=(costs[0], costs[0]))
    weeks = ((rows["date"] - pd.Timestamp(START)).dt.days + offset_days) // 7
    rows["cost"] = rows.groupby([weeks, "location_id"])["cost"].transform("mean")
    change = measure_change(rows, test_type)
    if offset_days:
        assert change.incremental is None
        assert "Load it by day" in change.diagnostics[0].message
    else:
        assert change.incremental == pytest.approx(20 * (costs[1] - costs[0]))


@pytest.mark.parametrize(("test_type", "costs"), [("hold-back", (0, 10)), ("go-dark", (10, 0))])
def test_weekly_spend_must_end_its_weeks_with_the_test(test_type, costs):
    """The last week has three days of the test, and four days of the usual spend."""
    rows = build_costs(test=costs, control=(costs[0], costs[0]))
    is_last_week = rows["location_id"].isin(SPLIT.test_locations) & (rows["date"] >= DATES[-3])
    rows.loc[is_last_week, "cost"] = (3 * costs[1] + 4 * costs[0]) / 7
    change = measure_change(rows, test_type)
    assert change.incremental is None
    assert "up to the end on Tuesday 2026-03-10" in change.diagnostics[0].message


def test_spend_on_days_that_do_not_count_is_named():
    change = measure_change(build_costs(test=(None, 10)), days=DATES[-9:])
    (diagnostic,) = change.diagnostics
    assert (change.incremental, diagnostic.code) == (180, "spend_uncounted")
    assert diagnostic.message.startswith("20 of the test group's 200 ")
