import datetime as dt

import numpy as np
import pandas as pd
import pytest

from geoab_tasks import geo
from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(30, 420, seed=4, mean_orders=300, events=False)
IDS = MARKET.orders.columns
SPLIT = geo.Split.from_locations(test=IDS[:10], control=IDS[10:])


@pytest.fixture(scope="module")
def assessment():
    return geo.assess_split(
        MARKET.to_daily(), SPLIT, MARKET.locations, cost_per_incremental_order=4
    )


def test_power_curve_duration_and_budget_all_follow_from_the_mde(assessment):
    lifts, powers = np.transpose(assessment.power_curve)
    assert powers[0] == pytest.approx(0.05)
    assert np.interp(assessment.mde, lifts, powers) == pytest.approx(0.8)
    assert dict(assessment.mde_by_duration)[28] == assessment.mde
    volume = MARKET.orders[IDS[:10]].iloc[-28:].sum().sum()
    assert assessment.budget_needed == pytest.approx(4 * assessment.mde * volume)
    errors = [backtest.error for backtest in assessment.backtests]
    # It is corrected for the placebo tests' own counting noise, which is small in this market.
    assert assessment.standard_error == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=0.05)


def test_share_and_correlation_are_those_of_the_arms_totals(assessment):
    test, control = MARKET.orders[IDS[:10]].sum(axis=1), MARKET.orders[IDS[10:]].sum(axis=1)
    assert assessment.test_share == pytest.approx(test.sum() / (test + control).sum())
    assert assessment.correlation == pytest.approx(test[-91:].corr(control[-91:]))


def test_arms_that_drift_apart_are_not_testable():
    assert geo.assess_split(MARKET.to_daily(392), SPLIT).is_testable
    drifting = geo.assess_split(MARKET.apply_lift(IDS[:10], 0.1, 364).to_daily(392), SPLIT)
    assert drifting.aa_lift == pytest.approx(0.1, abs=0.03)
    assert not drifting.is_testable
    assert f"{drifting.aa_lift:+.1%}" in drifting.reason


def test_a_season_that_moved_the_arms_last_year_is_shown():
    start = MARKET.get_date(-1) + dt.timedelta(days=15)
    first = 434 - 364
    seasonal = MARKET.apply_lift(IDS[:10], 0.15, first, first + 28)
    assessment = geo.assess_split(seasonal.to_daily(), SPLIT, start=start)
    assert assessment.last_year_error == pytest.approx(0.15, abs=0.04)
    assert "seasonal_error" in [diagnostic.code for diagnostic in assessment.diagnostics]


def test_a_short_history_claims_no_check_that_it_cannot_make():
    assessment = geo.assess_split(MARKET.to_daily(25), SPLIT)
    assert (assessment.aa_lift, assessment.last_year_error, assessment.is_testable) == (
        None,
        None,
        False,
    )
    assert "A/A" in assessment.reason


def test_a_test_group_of_small_locations_does_not_represent_the_market():
    by_size = MARKET.orders.sum().sort_values().index
    split = geo.Split.from_locations(test=by_size[:10], control=by_size[10:])
    assessment = geo.assess_split(MARKET.to_daily(91), split)
    assert [size.test_share for size in assessment.size_mix] == [0, 0, 1]
    assert assessment.imbalance > 0.6


def test_spillover_names_the_nearest_pair_across_the_arms():
    locations = pd.DataFrame({"location_id": IDS, "latitude": np.arange(30.0), "longitude": 0.0})
    locations.loc[10, "latitude"] = 9.1
    spillover = geo.assess_split(MARKET.to_daily(91), SPLIT, locations).spillover
    assert (spillover.test_location, spillover.control_location) == (IDS[9], IDS[10])
    assert spillover.nearest_km == pytest.approx(11.12, abs=0.01)
    volume = MARKET.orders.iloc[:91].sum()
    assert spillover.exposed_share == pytest.approx(volume[IDS[10]] / volume[IDS[10:]].sum())
