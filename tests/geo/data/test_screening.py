"""Ordinary incidents, planted in simulated markets: the lift is right, or it is withheld."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks import geo
from geoab_tasks.errors import DataError
from geoab_tasks.experiments.analysis.blocking_codes import IS_EXCLUDABLE
from geoab_tasks.geo.data.screening.findings import KINDS
from geoab_tasks.simulation.markets import simulate_market

START, DAY_COUNT = 182, 28
SIZES = np.geomspace(1, 6, 36)
MARKET = simulate_market(36, START + DAY_COUNT, seed=3, mean_orders=300, sizes=SIZES, events=False)
IDS = list(MARKET.orders.sum().sort_values(ascending=False).index)
TEST, CONTROL = IDS[1:31:3], [*IDS[0:31:3], *IDS[2:31:3], *IDS[31:]]  # each the largest first
SPLIT = geo.Split.from_locations(test=TEST, control=CONTROL)

every_method = pytest.mark.parametrize("method", ["weighted", "tbr", "synthetic_control"])


def get_date(day):
    """`day` counts from the start of the test."""
    return MARKET.get_date(START + day)


def scale_orders(orders, location_ids, factor, first=0, stop=DAY_COUNT):
    orders = orders.copy()
    orders.loc[orders.index[START + first : START + stop], list(location_ids)] *= factor
    return orders


def to_daily(orders):
    """As in a sum over order rows, a zero has no row."""
    daily = orders.stack().rename("orders").reset_index()
    return daily[daily["orders"] > 0]


def measure(orders, method="weighted", split=SPLIT, **options):
    window = {"start": get_date(0), "end": get_date(DAY_COUNT - 1)}
    return geo.measure_lift(to_daily(orders), split, method=method, **window | options)


@cache
def measure_clean(method):
    return measure(MARKET.orders, method)


def assert_recovered(lift, expected, method="weighted"):
    """The incident adds less than one standard error to the error of the clean market."""
    clean = measure_clean(method)
    assert lift.is_valid, lift.caveats
    error = (1 + lift.relative) / (1 + expected) - 1
    assert error == pytest.approx(clean.relative, abs=clean.standard_error)


def find_diagnostic(lift, code):
    (diagnostic,) = (diagnostic for diagnostic in lift.diagnostics if diagnostic.code == code)
    return diagnostic


def compute_true_lift(orders):
    return (
        orders[TEST].iloc[START:].sum(axis=None) / MARKET.orders[TEST].iloc[START:].sum(axis=None)
        - 1
    )


@every_method
def test_a_clean_market_has_no_warning(method):
    clean = measure_clean(method)
    assert {diagnostic.severity for diagnostic in clean.diagnostics} <= {"info"}
    assert abs(clean.relative) < 2.5 * clean.standard_error


@every_method
def test_a_holiday_on_which_one_small_control_trades_is_left_out(method):
    orders = scale_orders(scale_orders(MARKET.orders, TEST, 1.05), IDS[:-1], 0, 9, 10)
    assert_recovered(measure(orders, method), 0.05, method)


@every_method
def test_a_go_dark_in_half_of_the_test_locations_is_the_effect(method):
    orders = scale_orders(MARKET.orders, TEST[::2], 0.2)
    lift = measure(orders, method)
    assert_recovered(lift, compute_true_lift(orders), method)
    assert not lift.is_left_out[TEST].all().any()


@every_method
@pytest.mark.parametrize(("first", "stop"), [(0, 2), (10, 14), (25, 28)])
def test_days_without_rows_for_the_test_arm_are_left_out(method, first, stop):
    assert_recovered(measure(scale_orders(MARKET.orders, TEST, 0, first, stop), method), 0, method)


def test_a_feed_gap_is_reported_with_its_dates_and_widens_the_interval():
    lift = measure(scale_orders(MARKET.orders, TEST, 0, 10, 20))
    gap = find_diagnostic(lift, "test_arm_closed")
    assert (gap.start, gap.end) == (get_date(10), get_date(19))
    assert lift.standard_error > measure_clean("weighted").standard_error


@every_method
@pytest.mark.parametrize(("factor", "stop"), [(0.3, 13), (0.4, 14), (0.7, 14), (2, 13), (0.4, 20)])
def test_a_partly_or_twice_loaded_control_is_left_out(method, factor, stop):
    lift = measure(scale_orders(MARKET.orders, CONTROL, factor, 10, stop), method)
    assert_recovered(lift, 0, method)
    incident = find_diagnostic(lift, "control_incident")
    assert (incident.start, incident.end) == (get_date(10), get_date(stop - 1))


@every_method
@pytest.mark.parametrize(
    ("factor", "first", "stop"), [(0, 7, 14), (0, 0, 28), (2, 7, 14), (0.5, 0, 28)]
)
def test_a_fault_in_the_largest_control_is_corrected(method, factor, first, stop):
    assert_recovered(
        measure(scale_orders(MARKET.orders, CONTROL[:1], factor, first, stop), method), 0, method
    )


@every_method
@pytest.mark.parametrize("first", [0, 10, -5])
def test_a_control_that_is_remapped_to_a_test_location_is_not_lift(method, first):
    orders, dates = MARKET.orders.copy(), MARKET.orders.index[START + first :]
    orders.loc[dates, TEST[2]] += orders.loc[dates, CONTROL[1]]
    assert_recovered(measure(scale_orders(orders, CONTROL[1:2], 0, first), method), 0, method)


@every_method
@pytest.mark.parametrize("location_ids", [TEST[:3], TEST, CONTROL[:5], CONTROL, IDS[:8]])
@pytest.mark.parametrize("first", [-3, -7, -14])
def test_a_region_that_is_half_loaded_before_the_start_is_not_learnt_from(
    method, location_ids, first
):
    assert_recovered(
        measure(scale_orders(MARKET.orders, location_ids, 0.5, first, 0), method), 0, method
    )


@every_method
def test_a_new_level_just_before_the_start_becomes_the_baseline(method):
    lift = measure(scale_orders(MARKET.orders, TEST[:1], 0.5, -6), method)
    assert_recovered(lift, 0, method)


@every_method
@pytest.mark.parametrize(
    ("location_ids", "factor", "code"),
    [
        (TEST[:2], 0.5, "test_location_dip"),
        (TEST[:2], 2, "test_location_spike"),
        (TEST, 0.6, "test_arm_dip"),
        (TEST, 2, "test_arm_doubled"),
    ],
)
def test_an_ambiguous_week_is_named_and_withheld_until_it_is_excluded(
    method, location_ids, factor, code
):
    orders = scale_orders(scale_orders(MARKET.orders, TEST, 1.05), location_ids, factor, 8, 15)
    lift = measure(orders, method)
    incident = find_diagnostic(lift, code)
    assert incident.is_blocking
    assert not lift.is_valid
    assert set(incident.location_ids or TEST) == set(location_ids)
    assert (incident.start, incident.end) == (get_date(8), get_date(14))

    exclude = [geo.Exclusion(i, incident.start, incident.end) for i in incident.location_ids or "*"]
    assert_recovered(measure(orders, method, exclude=exclude), 0.05, method)


@every_method
@pytest.mark.parametrize(
    ("location_ids", "factor", "first", "code"),
    [
        (CONTROL, 0.6, 0, "control_break"),
        (CONTROL, 1.6, 0, "control_break"),
        (CONTROL, 0.5, 4, "too_few_days"),
        (CONTROL, 0, 9, "too_few_days"),
        (TEST, 0, 0, "test_location_silent"),
        (TEST[:1], 0, 0, "test_location_silent"),
        (TEST, 1.3, -6, "early_shift"),
    ],
)
def test_a_lasting_fault_is_withheld(method, location_ids, factor, first, code):
    lift = measure(scale_orders(MARKET.orders, location_ids, factor, first), method)
    assert find_diagnostic(lift, code).is_blocking
    assert np.isfinite([lift.relative, *lift.interval, lift.p_value]).all()


@pytest.mark.parametrize(
    "factors",
    [
        np.linspace(1, 1.3, DAY_COUNT),
        np.linspace(1, 0.6, DAY_COUNT),
        1 + 0.5 * np.exp(-np.arange(DAY_COUNT) / 5),
        np.repeat([1, 1.4, 1, 1], 7),
        0.7 + 0.3 * np.exp(-np.arange(DAY_COUNT) / 3),
    ],
    ids=["ramp up", "ramp down", "novelty", "flight", "adstock"],
)
def test_an_effect_that_varies_in_time_is_no_incident(factors):
    orders = scale_orders(MARKET.orders, TEST, factors[:, None])
    assert_recovered(measure(orders), compute_true_lift(orders))


@every_method
def test_a_test_location_without_history_is_left_out(method):
    lift = measure(scale_orders(MARKET.orders, TEST[1:2], 0, -START, 0), method)
    assert lift.is_valid
    assert lift.interval[0] < 0 < lift.interval[1]
    assert find_diagnostic(lift, "no_history").location_ids == (TEST[1],)
    assert lift.is_left_out[TEST[1]].all()


def test_an_incident_within_the_error_is_named_and_widens_the_interval():
    lift = measure(scale_orders(MARKET.orders, TEST[4:5], 1.7, 8, 15))
    assert lift.is_valid
    assert find_diagnostic(lift, "test_location_spike").location_ids == (TEST[4],)
    assert lift.standard_error > 1.1 * measure_clean("weighted").standard_error


@pytest.mark.parametrize("location_ids", [TEST, TEST[:3]])
@pytest.mark.parametrize(("first", "stop"), [(14, 28), (10, 28), (0, 16), (5, 28)])
def test_a_dip_over_most_of_the_test_is_withheld_on_its_own_dates(location_ids, first, stop):
    lift = measure(
        scale_orders(scale_orders(MARKET.orders, TEST, 1.05), location_ids, 0.5, first, stop)
    )
    (dip,) = (diagnostic for diagnostic in lift.diagnostics if diagnostic.is_blocking)
    assert dip.code.endswith("_dip")
    assert (dip.start, dip.end) == (get_date(first), get_date(stop - 1))


@pytest.mark.parametrize("planted", [0.05, -0.3])
def test_a_control_that_is_partly_loaded_for_most_of_the_test_gives_no_verdict(planted):
    assert not measure(
        scale_orders(scale_orders(MARKET.orders, TEST, 1 + planted), CONTROL, 0.7, 0, 17)
    ).is_valid


@every_method
def test_a_partial_load_across_the_start_is_no_new_level(method):
    orders = scale_orders(scale_orders(MARKET.orders, TEST, 1.15), CONTROL, 0.5, -4, 4)
    assert_recovered(measure(orders, method), 0.15, method)


def test_a_test_location_that_reopens_at_the_start_does_not_distort_the_control():
    lift = measure(scale_orders(MARKET.orders, TEST[:1], 0, -30, 0))
    assert_recovered(lift, 0)
    assert TEST[0] in find_diagnostic(lift, "history_screened").location_ids
    assert max(lift.weights.values()) < 1.5 * max(measure_clean("weighted").weights.values())


def test_two_controls_that_diverge_give_no_verdict():
    split = geo.Split.from_locations(test=TEST[:2], control=CONTROL[:2])
    lift = measure(scale_orders(MARKET.orders, CONTROL[:1], 0.4), split=split)
    assert find_diagnostic(lift, "controls_disagree").location_ids == (CONTROL[0],)
    assert not lift.is_valid


def test_a_misspelt_test_location_is_refused():
    split = geo.Split.from_locations(test=[*TEST, "Tampre"], control=CONTROL)
    with pytest.raises(DataError, match="Tampre"):
        measure(MARKET.orders, split=split)
    with pytest.raises(DataError, match="Tampre"):
        geo.assess_split(MARKET.to_daily(START), split)
    with pytest.raises(DataError, match="Tampre"):
        measure(MARKET.orders, exclude=[geo.Exclusion("Tampre", get_date(0), get_date(1))])


@pytest.mark.parametrize("mean_orders", [0.3, 2, 6])
def test_low_counts_are_not_closures(mean_orders):
    counts = np.random.default_rng(0).poisson(mean_orders, MARKET.orders.shape).astype(float)
    lift = measure(pd.DataFrame(counts, MARKET.orders.index, MARKET.orders.columns))
    assert lift.is_valid
    assert lift.is_left_out.mean(axis=None) < 0.005


def test_a_weekday_on_which_few_locations_trade_is_no_gap():
    orders = MARKET.orders.copy()
    orders.loc[orders.index.day_of_week == 6, IDS[:-2]] = 0
    lift = measure(scale_orders(orders, TEST, 1.05))
    assert_recovered(lift, 0.05)
    assert "Sundays" in find_diagnostic(lift, "closed_weekday").message
    assert not lift.is_left_out.loc[lift.is_left_out.index.day_of_week == 6, TEST].any(axis=None)


@every_method
@pytest.mark.parametrize(("location_id", "day"), [(TEST[4], 9), (CONTROL[3], 9), (TEST[4], -3)])
@pytest.mark.parametrize("amount", [150_000, -150_000])
def test_one_order_cannot_decide_a_revenue_test(method, location_id, day, amount):
    daily = to_daily(MARKET.orders)
    daily["revenue"] = np.random.default_rng(0).gamma(daily["orders"], 12.0)
    options = {"start": get_date(0), "end": get_date(27), "metric": "revenue", "method": method}
    clean = geo.measure_lift(daily, SPLIT, **options)
    is_hit = (daily["location_id"] == location_id) & (daily["date"] == pd.Timestamp(get_date(day)))
    daily.loc[is_hit, ["orders", "revenue"]] += [1, amount]

    lift = geo.measure_lift(daily, SPLIT, **options)
    assert lift.is_valid
    assert lift.relative == pytest.approx(clean.relative, abs=clean.standard_error)
    if location_id in TEST and day >= 0:
        assert lift.uncapped_observed - lift.observed == pytest.approx(amount, rel=0.02)


def test_a_rise_in_order_value_is_not_capped():
    daily = to_daily(MARKET.orders)
    daily["revenue"] = np.random.default_rng(0).gamma(daily["orders"], 12.0)
    is_treated = daily["location_id"].isin(TEST[:3]) & (daily["date"] >= pd.Timestamp(get_date(0)))
    daily.loc[is_treated, "revenue"] *= 1.5
    lift = geo.measure_lift(daily, SPLIT, start=get_date(0), end=get_date(27), metric="revenue")
    assert lift.observed == pytest.approx(lift.uncapped_observed, rel=0.005)


def test_a_false_lift_in_the_same_weeks_last_year_widens_the_interval():
    market = simulate_market(30, 448, seed=4, mean_orders=300, events=False)
    split = geo.Split.from_locations(
        test=market.orders.columns[:10], control=market.orders.columns[10:]
    )
    for first in 56, 420:
        market = market.apply_lift(split.test_locations, 0.1, first, first + 28)
    lift = geo.measure_lift(
        market.to_daily(), split, start=market.get_date(420), end=market.get_date(447)
    )
    assert lift.relative == pytest.approx(0.1, abs=0.04)
    assert lift.interval[0] < 0
    assert find_diagnostic(lift, "seasonal_error").start == market.get_date(56)
    assert geo.assess_split(market.to_daily(420), split).standard_error == pytest.approx(
        lift.standard_error, rel=0.1
    )


def test_an_incident_in_the_last_weeks_does_not_fail_the_aa_check():
    orders = scale_orders(MARKET.orders, TEST[:3], 0.4, 10, 17)
    assessment = geo.assess_split(to_daily(orders), SPLIT)
    assert assessment.is_testable
    assert set(find_diagnostic(assessment, "test_location_dip").location_ids) == set(TEST[:3])


def test_another_experiment_in_the_test_arm_blocks_the_verdict():
    other = geo.Treated(tuple(TEST[:2]), get_date(5), get_date(9))
    assert not measure(MARKET.orders, treated=[other]).is_valid
    assert measure(MARKET.orders, treated=[replace(other, locations=tuple(CONTROL[:2]))]).is_valid


def test_every_blocking_kind_can_be_accepted():
    assert {code for code, kind in KINDS.items() if kind[0] == "blocking"} <= set(IS_EXCLUDABLE)


@settings(max_examples=40)
@given(
    location_ids=st.lists(st.sampled_from(IDS), min_size=1, unique=True),
    first=st.integers(-20, 25),
    day_count=st.integers(1, 10),
    lift=st.sampled_from([-0.5, 0, 0.1]),
)
def test_missing_rows_anywhere_give_the_right_lift_or_none(location_ids, first, day_count, lift):
    orders = scale_orders(
        scale_orders(MARKET.orders, TEST, 1 + lift), location_ids, 0, first, first + day_count
    )
    measured = measure(orders)
    error = (1 + measured.relative) / (1 + lift) - 1 - measure_clean("weighted").relative
    assert not measured.is_valid or abs(error) < 1.5 * measured.standard_error


def test_a_regional_stock_out_is_found_among_many_local_events():
    market = simulate_market(400, START + DAY_COUNT, seed=1, sizes=np.ones(400), events=False)
    location_ids, orders = list(market.orders.columns), market.orders
    for index in range(20):
        orders = scale_orders(orders, location_ids[index : index + 1], 5, index, index + 1)
    split = geo.Split.from_locations(test=location_ids[:150], control=location_ids[150:])
    lift = measure(scale_orders(orders, location_ids[20:50], 0.4, 8, 15), split=split)
    named_ids = find_diagnostic(lift, "test_location_dip").location_ids
    assert len(set(named_ids) ^ set(location_ids[20:50])) <= 2
    assert not lift.is_valid
