"""Incidents and uneven effects in weekly rows: the lift is right, or it is withheld."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks import geo
from geoab_tasks.simulation.markets import simulate_market

START_ROW, SIZES = 40, np.geomspace(1, 6, 36)
MARKET = simulate_market(36, 7 * 44, seed=3, mean_orders=300, sizes=SIZES, events=False).to_weeks()
IDS = list(MARKET.orders.sum().sort_values(ascending=False).index)
TEST = IDS[1:31:3]
CONTROL = [location_id for location_id in IDS if location_id not in TEST]
SPLIT = geo.Split.from_locations(test=TEST, control=CONTROL)


def scale_orders(orders, location_ids, factor, first_week=0, stop_week=4):
    orders = orders.copy()
    weeks = orders.index[START_ROW + first_week : START_ROW + stop_week]
    orders.loc[weeks, list(location_ids)] *= factor
    return orders


def measure_last_weeks(orders, split=SPLIT, **options):
    rows = orders.stack().rename("orders").reset_index().query("orders > 0")
    start = orders.index[-4].date()
    return geo.measure_lift(rows, split, start=start, end=start + dt.timedelta(days=27), **options)


CLEAN = measure_last_weeks(MARKET.orders)
LIFTED = scale_orders(MARKET.orders, TEST, 1.05)


def assert_recovered(lift, expected):
    assert lift.is_valid, lift.caveats
    error = (1 + lift.relative) / (1 + expected) - 1
    assert error == pytest.approx(CLEAN.relative, abs=CLEAN.standard_error)


def find_diagnostic(lift, code):
    (diagnostic,) = (diagnostic for diagnostic in lift.diagnostics if diagnostic.code == code)
    return diagnostic


def get_week_dates(week):
    first_day = MARKET.get_date(START_ROW + week)
    return first_day, first_day + dt.timedelta(days=6)


@pytest.mark.parametrize("week", [0, 2, 3])
@pytest.mark.parametrize(
    ("location_ids", "factor", "code"),
    [
        (TEST[:1], 0, "location_closed"),
        (TEST, 0, "test_arm_closed"),
        (IDS, 0, "missing_days"),
        (CONTROL[:1], 2, "control_outlier"),
        (CONTROL, 3 / 7, "control_incident"),
    ],
)
def test_a_faulty_week_is_left_out_and_reported_as_a_week(week, location_ids, factor, code):
    lift = measure_last_weeks(scale_orders(LIFTED, location_ids, factor, week, week + 1))
    assert_recovered(lift, 0.05)
    diagnostic = find_diagnostic(lift, code)
    assert (diagnostic.start, diagnostic.end) == get_week_dates(week)
    assert "week" in diagnostic.message


@pytest.mark.parametrize("week", [0, 2, 3])
@pytest.mark.parametrize(
    ("location_ids", "factor", "code"),
    [
        (TEST[:3], 2 / 7, "test_location_dip"),
        (TEST, 4 / 7, "test_arm_dip"),
        (TEST, 2, "test_arm_doubled"),
    ],
)
def test_an_ambiguous_week_blocks_until_a_day_of_it_is_excluded(week, location_ids, factor, code):
    orders = scale_orders(LIFTED, location_ids, factor, week, week + 1)
    incident = find_diagnostic(measure_last_weeks(orders), code)
    assert incident.is_blocking
    assert (incident.start, incident.end) == get_week_dates(week)
    exclude = [geo.Exclusion("*", incident.end, incident.end)]
    assert_recovered(measure_last_weeks(orders, exclude=exclude), 0.05)


def test_a_last_week_with_unevenly_loaded_locations_is_left_out():
    loaded_shares = np.random.default_rng(0).integers(2, 8, len(IDS)) / 7
    lift = measure_last_weeks(scale_orders(LIFTED, IDS, loaded_shares, 3))
    assert_recovered(lift, 0.05)
    assert find_diagnostic(lift, "irregular_days").start == get_week_dates(3)[0]


def test_a_holiday_spike_counts():
    spikes = np.random.default_rng(0).normal(1.7, 0.08, len(IDS))
    lift = measure_last_weeks(scale_orders(LIFTED, IDS, spikes, 2, 3))
    assert_recovered(lift, 0.05)
    assert not lift.is_left_out.any(axis=None)


@pytest.mark.parametrize(
    "factors",
    [[1.04, 1.11, 1.19, 1.26], [0.95, 0.85, 0.75, 0.65], [1.29, 1.07, 1.02, 1], [1, 1.4, 1, 1]],
    ids=["ramp up", "ramp down", "novelty", "flight"],
)
def test_an_effect_that_varies_by_week_is_no_incident(factors):
    lift = measure_last_weeks(scale_orders(MARKET.orders, TEST, np.array(factors)[:, None]))
    assert_recovered(lift, np.average(factors, weights=MARKET.orders[TEST][-4:].sum(axis=1)) - 1)


@pytest.mark.parametrize("location_ids", [TEST[:3], TEST, CONTROL])
def test_a_half_loaded_week_before_the_start_is_not_in_the_baseline(location_ids):
    assert_recovered(measure_last_weeks(scale_orders(LIFTED, location_ids, 0.5, -1, 0)), 0.05)


@settings(max_examples=25)
@given(
    location_ids=st.lists(st.sampled_from(IDS), min_size=1, unique=True),
    first_week=st.integers(-4, 3),
    week_count=st.integers(1, 2),
)
def test_missing_rows_anywhere_give_the_right_lift_or_none(location_ids, first_week, week_count):
    orders = scale_orders(LIFTED, location_ids, 0, first_week, first_week + week_count)
    lift = measure_last_weeks(orders)
    error = (1 + lift.relative) / 1.05 - 1 - CLEAN.relative
    assert not lift.is_valid or abs(error) < 1.5 * lift.standard_error


def test_clean_walmart_windows_are_valid_through_the_holidays(shared_data):
    rows = pd.read_csv(shared_data / "walmart/daily.csv.gz", parse_dates=["date"])
    orders = rows.pivot(index="date", columns="location_id", values="orders")
    test_ids = orders.columns[::3]
    split = geo.Split.from_locations(test=test_ids, control=orders.columns.difference(test_ids))
    lifts = [measure_last_weeks(orders[:stop], split) for stop in range(64, len(orders), 4)]
    assert np.mean([not lift.is_valid for lift in lifts]) <= 0.05
    assert np.mean([lift.interval[0] < 0 < lift.interval[1] for lift in lifts]) >= 0.8


@pytest.mark.parametrize("first_week", [-1, -2, -4])
def test_a_new_level_just_before_the_start_becomes_the_baseline(first_week):
    assert_recovered(measure_last_weeks(scale_orders(LIFTED, TEST[:1], 0.5, first_week)), 0.05)


def test_a_campaign_that_began_a_week_early_is_withheld():
    lift = measure_last_weeks(scale_orders(MARKET.orders, TEST, 1.4, -1))
    assert find_diagnostic(lift, "early_shift").is_blocking
