"""The default estimator's model of counting noise and drift, against planted truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks import geo
from geoab_tasks.geo.estimation.drift import DRIFT_FRACTIONS, Drift, fit_drift
from geoab_tasks.simulation.markets import simulate_market

HISTORY = 364
DATES = pd.date_range("2024-01-01", periods=HISTORY + 28, name="date")
IDS = pd.Index([f"p{index:02}" for index in range(60)], name="location_id")
SPLIT = geo.Split.from_locations(test=IDS[:18], control=IDS[18:])


def measure(values, history_days=HISTORY):
    daily = pd.DataFrame(values, DATES, IDS).iloc[HISTORY - history_days :]
    daily = daily.stack().rename("orders").reset_index().query("orders > 0")
    return geo.measure_lift(daily, SPLIT, start=DATES[HISTORY], end=DATES[-1])


def compute_mean_ages(drift, week_count):
    return np.arange(week_count)[::-1] @ drift.compute_week_weights(week_count)


def test_sparse_locations_get_a_long_baseline_and_dense_ones_a_short_one():
    rng, weekly_orders = np.random.default_rng(0), np.repeat([10, 30_000], 30)
    rates = weekly_orders * np.exp(rng.normal(0, 0.01, (52, 60)).cumsum(axis=0))
    levels = rng.poisson(rates) / weekly_orders
    shares = weekly_orders / weekly_orders.sum()
    drift = fit_drift(levels, np.arange(52), shares, counting_shares=np.repeat([1, 0.1], 30))
    sparse_ages, dense_ages = np.split(compute_mean_ages(drift, 52), 2)
    assert np.median(sparse_ages) > 13
    assert np.median(dense_ages) < 4


@given(st.integers(1, 120))
@settings(max_examples=20)
def test_week_weights_sum_to_one_and_shorten_with_the_drift(week_count):
    drift = Drift(np.arange(len(DRIFT_FRACTIONS)), np.ones(len(DRIFT_FRACTIONS)))
    assert drift.compute_week_weights(week_count).sum(axis=0) == pytest.approx(1)
    assert (np.diff(compute_mean_ages(drift, week_count)) <= 1e-9).all()


def test_on_poisson_counts_the_error_is_near_the_counting_bound_and_never_claimed_below_it():
    lifts = [
        measure(np.random.default_rng(seed).poisson(2, (len(DATES), len(IDS))), history_days=182)
        for seed in range(20)
    ]
    bound = np.sqrt((1 / 18 + 1 / 42) / 2 * (1 / 28 + 1 / 182))
    standard_errors = np.array([lift.standard_error for lift in lifts])
    assert standard_errors.min() > 0.95 * bound
    assert standard_errors.mean() < 1.2 * bound
    # 1.37 is the 99th percentile of a root mean square of 20 normal errors.
    assert np.sqrt(np.mean([lift.relative**2 for lift in lifts])) < 1.37 * bound


@pytest.mark.parametrize("open_days", [8, 14, 40])
def test_a_control_that_has_just_opened_does_not_move_the_lift(open_days):
    rng = np.random.default_rng(0)
    values = rng.poisson(3_000 * rng.lognormal(0, 0.03, (len(DATES), len(IDS)))).astype(float)
    clean = measure(values)
    values[: HISTORY - open_days, -1] = 0
    values[HISTORY - open_days : HISTORY - 5, -1] = 4  # a trial period
    assert measure(values).relative == pytest.approx(clean.relative, abs=clean.standard_error)


def test_the_search_balances_a_sparse_markets_arms_on_the_map():
    def measure_gap(seed, has_coordinates):
        market = simulate_market(60, 182, seed=seed, mean_orders=3, sizes=np.ones(60), events=False)
        locations = market.locations if has_coordinates else None
        split = geo.design_split(market.to_daily(), locations, min_separation_km=0)
        points = market.locations.set_index("location_id")
        points = (points - points.mean()) / points.std()
        test, control = (
            points.loc[list(arm)].mean() for arm in (split.test_locations, split.control_locations)
        )
        return np.linalg.norm(test - control)

    without_points, with_points = (
        np.mean([measure_gap(seed, flag) for seed in range(3)]) for flag in (0, 1)
    )
    assert with_points < without_points / 2


@pytest.mark.parametrize(("first_rate", "is_widened"), [(4, True), (0.4, False)])
def test_last_years_error_counts_unless_a_sparse_market_has_outgrown_it(first_rate, is_widened):
    dates = pd.date_range(end=DATES[-1], periods=len(DATES) + 56, name="date")
    rates = np.outer(np.geomspace(first_rate, 4, len(dates)), np.ones(len(IDS)))
    rates[56:84, :18] *= 1.5
    orders = pd.DataFrame(np.random.default_rng(0).poisson(rates), dates, IDS)
    daily = orders.iloc[:-28].stack().rename("orders").reset_index()
    codes = [diagnostic.code for diagnostic in geo.assess_split(daily, SPLIT).diagnostics]
    assert ("seasonal_error" in codes) == is_widened


def test_the_search_does_not_test_locations_that_are_prone_to_incidents():
    rng = np.random.default_rng(0)
    sizes = np.linspace(700, 1_300, len(IDS))  # so that each size class has both kinds
    values = rng.poisson(sizes * rng.lognormal(0, 0.03, (HISTORY, len(IDS)))).astype(float)
    values[:, ::2] *= np.where(rng.random((HISTORY, len(IDS) // 2)) < 0.01, 2, 1)
    daily = pd.DataFrame(values, DATES[:HISTORY], IDS).stack().rename("orders").reset_index()
    test_ids = geo.design_split(daily, None).test_locations
    assert np.isin(test_ids, IDS[::2]).mean() < 0.1
