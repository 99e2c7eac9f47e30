"""Screening keeps a planted lift in any metric, and in sparse counts."""

import numpy as np
import pytest

from geoab_tasks import geo
from geoab_tasks.geo.data.panel import build_panel
from geoab_tasks.simulation.markets import simulate_market

START_ROW, LIFT = 140, 0.2
MARKET = simulate_market(30, 168, seed=3, mean_orders=200, sizes=np.ones(30), events=False)
IDS = list(MARKET.orders.columns)
SPLIT = geo.Split.from_locations(test=IDS[:10], control=IDS[10:])
WINDOW = {"start": MARKET.get_date(START_ROW), "end": MARKET.get_date(167)}


def simulate_metrics(lift=0.0, *, closes_on_sundays=False):
    """Only the named metrics have the lift, so none of them keeps its value per order."""
    daily, rng = MARKET.to_daily(), np.random.default_rng(0)
    if closes_on_sundays:
        daily.loc[
            (daily["date"].dt.day_of_week == 6) | (daily["location_id"] == IDS[0]), "orders"
        ] = 0
    is_treated = daily["location_id"].isin(IDS[:10]) & (daily["date"].dt.date >= WINDOW["start"])
    orders, factors = daily["orders"].to_numpy(int), 1 + lift * is_treated
    return daily.assign(
        margin=rng.normal(4 * orders * factors, 40 * np.sqrt(orders)),
        units=rng.poisson(2.5 * orders * factors),
        new_customers=rng.binomial(orders, 0.2 * factors),
        sign_ups=rng.poisson(500 * factors),
    )


def get_cell_mask(daily, location_id, test_day):
    is_on_day = daily["date"].dt.date == MARKET.get_date(START_ROW + test_day)
    return is_on_day & (daily["location_id"] == location_id)


@pytest.mark.parametrize("metric", ["margin", "units", "new_customers", "sign_ups"])
def test_a_planted_lift_is_recovered(metric):
    lift = geo.measure_lift(simulate_metrics(LIFT), SPLIT, metric=metric, **WINDOW)
    assert lift.is_valid
    assert lift.relative == pytest.approx(LIFT, abs=3 * lift.standard_error)
    assert lift.observed == pytest.approx(lift.uncapped_observed, rel=0.005)
    assert lift.is_left_out.mean(axis=None) < 0.01


def test_only_a_sum_over_orders_has_order_counts():
    daily = simulate_metrics()
    assert build_panel(daily, "units").order_counts is not None
    assert build_panel(daily, "margin").order_counts is not None
    assert build_panel(daily, "sign_ups").order_counts is None


def test_sign_ups_count_on_days_and_in_locations_without_orders():
    daily = simulate_metrics(LIFT, closes_on_sundays=True)
    lift = geo.measure_lift(daily, SPLIT, metric="sign_ups", **WINDOW)
    is_treated = daily["location_id"].isin(IDS[:10]) & (daily["date"].dt.date >= WINDOW["start"])
    assert lift.is_valid
    assert lift.observed == daily.loc[is_treated, "sign_ups"].sum()
    assert lift.relative == pytest.approx(LIFT, abs=0.02)


def test_missing_sign_ups_are_left_out_although_there_are_orders():
    daily = simulate_metrics(LIFT)
    daily.loc[get_cell_mask(daily, IDS[0], 9), "sign_ups"] = 0
    lift = geo.measure_lift(daily, SPLIT, metric="sign_ups", **WINDOW)
    assert lift.is_left_out.sum(axis=None) == 1
    assert "have no sign_ups" in " ".join(lift.caveats)


def test_a_bulk_order_of_units_is_capped_and_a_burst_of_new_customers_is_not():
    daily = simulate_metrics()
    daily.loc[get_cell_mask(daily, IDS[0], 9), ["units", "new_customers"]] += [9000, 100]
    units, new_customers = (
        geo.measure_lift(daily, SPLIT, metric=metric, **WINDOW)
        for metric in ("units", "new_customers")
    )
    assert units.uncapped_observed - units.observed == pytest.approx(9000, rel=0.05)
    assert new_customers.uncapped_observed == new_customers.observed


@pytest.mark.parametrize("dropped_columns", [[], ["orders"]])
def test_a_campaign_that_turns_a_margin_negative_is_no_closure(dropped_columns):
    daily = simulate_metrics().drop(columns=dropped_columns)
    is_treated = (daily["location_id"] == IDS[0]) & (daily["date"].dt.date >= WINDOW["start"])
    clean = geo.measure_lift(daily, SPLIT, metric="margin", **WINDOW)
    daily.loc[is_treated, "margin"] -= 3000
    lift = geo.measure_lift(daily, SPLIT, metric="margin", **WINDOW)
    assert lift.is_valid, lift.caveats
    assert lift.incremental - clean.incremental == pytest.approx(-3000 * 28, rel=0.05)


@pytest.mark.parametrize("margin_per_order", [-1, -10])
@pytest.mark.parametrize("location_id", [IDS[0], IDS[-1]], ids=["test", "control"])
def test_a_location_that_makes_a_loss_does_not_bias_the_lift(location_id, margin_per_order):
    daily = simulate_metrics()
    clean = geo.measure_lift(daily, SPLIT, metric="margin", **WINDOW)
    is_affected = daily["location_id"] == location_id
    daily["margin"] += (margin_per_order - 4) * daily["orders"] * is_affected
    lift = geo.measure_lift(daily, SPLIT, metric="margin", **WINDOW)
    assert lift.is_valid, lift.caveats
    assert lift.incremental == pytest.approx(clean.incremental, abs=0.02 * clean.predicted)
    codes = {diagnostic.code for diagnostic in lift.diagnostics}
    assert ("negative_baseline" in codes) == (location_id in SPLIT.test_locations)


def test_chance_zeros_neither_bias_nor_withhold_a_sparse_lift():
    market = simulate_market(60, 168, seed=5, mean_orders=400, events=False)
    split = geo.Split.from_locations(
        test=market.orders.columns[::3], control=market.orders.columns[np.arange(60) % 3 > 0]
    )
    daily, rng = (
        market.apply_lift(split.test_locations, LIFT, START_ROW).to_daily(),
        np.random.default_rng(0),
    )
    dense = geo.measure_lift(daily, split, **WINDOW)
    lifts = [
        geo.measure_lift(daily.assign(orders=rng.poisson(daily["orders"] / 200)), split, **WINDOW)
        for _ in range(20)
    ]
    estimates = [lift.relative for lift in lifts]
    assert np.mean([not lift.is_valid for lift in lifts]) <= 0.05
    assert np.mean([lift.is_left_out.mean(axis=None) for lift in lifts]) < 0.002
    assert np.mean(estimates) == pytest.approx(dense.relative, abs=np.std(estimates))


def test_a_rollout_that_raises_the_value_per_order_is_not_capped_in_its_small_first_wave():
    daily = MARKET.to_daily()
    starts = {
        key: MARKET.get_date(START_ROW + 7 * (index // 3)) for index, key in enumerate(IDS[:10])
    }
    is_treated = daily["date"] >= daily["location_id"].map(starts).astype("datetime64[s]")
    daily["margin"] = 9 * daily["orders"] * (1 + LIFT * is_treated)
    lift = geo.measure_lift(daily, SPLIT, metric="margin", starts=starts, end=WINDOW["end"])
    assert lift.relative == pytest.approx(lift.uncapped_relative, abs=0.002)
    assert lift.interval[0] < LIFT < lift.interval[1]
