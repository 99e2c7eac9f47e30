import datetime as dt
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from geoab_tasks import geo
from geoab_tasks.choices import EstimatorName
from geoab_tasks.errors import DataError
from geoab_tasks.simulation.markets import simulate_market

HISTORY = 182
MARKET = simulate_market(40, HISTORY + 42, seed=3, mean_orders=400, events=False)


@pytest.fixture(scope="module")
def split():
    return geo.design_split(MARKET.to_daily(HISTORY), MARKET.locations, min_separation_km=0)


def measure_test_lift(market, split, days=28, daily=None, **options):
    window = {"start": MARKET.get_date(HISTORY), "end": MARKET.get_date(HISTORY + days - 1)}
    return geo.measure_lift(
        market.to_daily() if daily is None else daily, split, **window | options
    )


def find_largest(location_ids):
    return MARKET.orders[list(location_ids)].sum().idxmax()


def test_time_based_regression_gives_googles_published_example(shared_data):
    sales = pd.read_csv(shared_data / "published/tbr_sales.csv.gz")
    arms = pd.read_csv(shared_data / "published/tbr_arms.csv").groupby("arm").location_id
    split = geo.Split.from_locations(test=arms.get_group("test"), control=arms.get_group("control"))

    lift = geo.measure_lift(
        sales, split, start=dt.date(2015, 2, 16), end=dt.date(2015, 3, 15), method="tbr"
    )

    assert lift.incremental == pytest.approx(147_337.122, abs=0.001)
    assert lift.incremental / sales.cost.sum() == pytest.approx(2.946742, abs=1e-6)
    control = sales[sales.location_id.isin(arms.get_group("control"))].groupby("date").orders.sum()
    slope = np.polyfit(control["2015-02-16":"2015-03-15"], lift.daily.predicted, 1)[0]
    assert slope == pytest.approx(0.9997001, abs=1e-7)


def test_synthetic_control_gives_geolifts_published_example(shared_data):
    daily = pd.read_csv(shared_data / "published/geolift_test.csv.gz")
    test = {"chicago", "portland"}
    split = geo.Split.from_locations(test=test, control=set(daily.location_id) - test)

    lift = geo.measure_lift(
        daily, split, start="2021-04-01", end="2021-04-15", method="synthetic_control"
    )

    assert lift.incremental == pytest.approx(4667, abs=1)
    assert lift.relative == pytest.approx(0.054, abs=0.0005)
    published = {"cincinnati": 0.2272, "miami": 0.2028, "baton rouge": 0.1335}
    assert {city: lift.weights[city] for city in published} == pytest.approx(published, abs=1e-4)


@pytest.mark.parametrize("method", get_args(EstimatorName))
def test_the_brazilian_price_tests_published_effect_is_inside_the_interval(shared_data, method):
    sales = pd.read_csv(shared_data / "published/brazil_price_sales.csv.gz")
    arms = pd.read_csv(shared_data / "published/brazil_price_arms.csv").groupby("arm").location_id
    split = geo.Split.from_locations(test=arms.get_group("test"), control=arms.get_group("control"))

    lift = geo.measure_lift(sales, split, start="2016-10-18", end="2016-10-31", method=method)

    assert lift.is_valid
    assert lift.incremental_interval[0] < -16_058 < lift.incremental_interval[1] < 0


@pytest.fixture(scope="module")
def large_market():
    """A year of a market in which 5% is about twice the MDE, and its split."""
    market = simulate_market(160, 364 + 28, seed=3, mean_orders=400, events=False)
    return market, geo.design_split(market.to_daily(364), market.locations, min_separation_km=0)


@pytest.mark.parametrize("planted", [-0.95, -0.3, -0.05, 0.05, 2.0])
def test_a_planted_lift_is_recovered(large_market, planted):
    market, split = large_market
    window = {"start": market.get_date(364), "end": market.get_date(-1)}
    null = geo.measure_lift(market.to_daily(), split, **window)
    daily = market.apply_lift(split.test_locations, planted, 364).to_daily()
    lift = geo.measure_lift(daily, split, **window)
    assert lift.is_valid
    assert 1 + lift.relative == pytest.approx(1 + planted, rel=0.02)
    assert 1 + lift.relative == pytest.approx((1 + planted) * (1 + null.relative), rel=0.001)
    assert np.add(1, lift.interval) == pytest.approx(
        (1 + planted) * np.add(1, null.interval), rel=0.002
    )
    assert lift.p_value < 0.01
    t_statistic = abs(lift.relative) / lift.standard_error
    assert lift.p_value == pytest.approx(2 * stats.t.sf(t_statistic, lift.degrees_of_freedom))


def test_the_interval_holds_a_planted_lift_at_its_rate_over_searches(large_market):
    market, _ = large_market
    window, covered_count = {"start": market.get_date(364), "end": market.get_date(-1)}, 0
    for seed in range(10):
        split = geo.design_split(
            market.to_daily(364), market.locations, min_separation_km=0, seed=seed
        )
        daily = market.apply_lift(split.test_locations, 0.05, 364).to_daily()
        low, high = geo.measure_lift(daily, split, **window).interval
        covered_count += low < 0.05 < high
    assert covered_count >= stats.binom.ppf(0.05, 10, 0.9)


def test_a_lift_in_one_location_alone_counts_in_full(split):
    location_id = find_largest(split.test_locations)
    # The window has a holiday, which takes the other days' lift.
    added = MARKET.orders[location_id].iloc[HISTORY : HISTORY + 28].sum()
    lift = measure_test_lift(MARKET.apply_lift([location_id], 1, HISTORY), split)
    assert lift.incremental - measure_test_lift(MARKET, split).incremental == pytest.approx(
        added, rel=0.01
    )


def test_the_readout_has_the_error_that_the_design_reported(split):
    history = MARKET.to_daily(HISTORY)
    assessed = geo.assess_split(history, split, duration_days=7)  # a week with no holiday
    assert measure_test_lift(MARKET, split, 7).standard_error == pytest.approx(
        assessed.standard_error
    )
    assert geo.assess_split(history, split).mde == pytest.approx(split.mde)


def test_the_error_allows_for_the_selection_bias_of_the_search():
    def compute_error_ratio(seed):
        options = {"sizes": np.ones(150), "mean_orders": 5, "events": False}
        market = simulate_market(150, HISTORY + 28, seed=seed, **options)
        selected = geo.design_split(market.to_daily(HISTORY), market.locations, min_separation_km=0)
        uncalibrated = replace(selected, calibration=None)
        return (
            measure_test_lift(market, selected).standard_error
            / measure_test_lift(market, uncalibrated).standard_error
        )

    assert np.mean([compute_error_ratio(seed) for seed in range(5)]) > 1.2


@pytest.mark.parametrize("days", [1, 2, 10, 42])
def test_the_daily_series_adds_up_for_any_window(split, days):
    lift = measure_test_lift(MARKET, split, days)
    last = lift.daily.iloc[-1]
    assert len(lift.daily) == days
    assert lift.daily.observed.sum() == lift.observed
    assert last.cumulative == pytest.approx(lift.incremental)
    assert (last.cumulative_low, last.cumulative_high) == pytest.approx(lift.incremental_interval)
    assert abs(lift.relative) < 4 * lift.standard_error


def test_days_after_the_end_are_not_seen(split):
    assert measure_test_lift(
        MARKET.apply_lift(split.test_locations, 9, HISTORY + 28), split
    ) == measure_test_lift(MARKET, split)


def test_a_control_that_breaks_away_is_named_and_weighted_down(split):
    clean = measure_test_lift(MARKET, split)
    location_id = max(clean.weights, key=clean.weights.get)
    lift = measure_test_lift(MARKET.apply_lift([location_id], 0.6, HISTORY + 7), split)
    assert lift.broken_controls == (location_id,)
    assert lift.relative == pytest.approx(clean.relative, abs=clean.standard_error)


def test_a_test_location_that_closes_is_not_read_as_an_effect(split):
    location_id, clean = find_largest(split.test_locations), measure_test_lift(MARKET, split)
    lift = measure_test_lift(MARKET.apply_lift([location_id], -1, HISTORY + 10), split)
    assert lift.relative == pytest.approx(clean.relative, abs=clean.standard_error)
    assert ("location_closed", (location_id,)) in [
        (d.code, d.location_ids) for d in lift.diagnostics
    ]


def test_a_day_on_which_the_whole_control_is_closed_is_not_read_as_an_effect(split):
    clean = measure_test_lift(MARKET, split)
    lift = measure_test_lift(
        MARKET.apply_lift(split.control_locations, -1, HISTORY + 3, HISTORY + 5), split
    )
    assert lift.relative == pytest.approx(clean.relative, abs=clean.standard_error)


@pytest.mark.parametrize("method", get_args(EstimatorName))
def test_a_day_that_the_whole_market_lacks_is_left_out(split, method):
    daily = MARKET.to_daily()
    missing_dates = MARKET.orders.index[[100, HISTORY - 1, HISTORY + 5]]
    clean = measure_test_lift(MARKET, split, method=method)
    lift = measure_test_lift(
        MARKET, split, daily=daily[~daily.date.isin(missing_dates)], method=method
    )
    assert len(lift.daily) == 27
    assert lift.relative == pytest.approx(clean.relative, abs=clean.standard_error)
    assert ("missing_days", missing_dates[2].date()) in [
        (d.code, d.start) for d in lift.diagnostics
    ]


def test_a_missing_row_is_a_zero():
    market = simulate_market(40, HISTORY + 28, mean_orders=1)
    ids, daily = market.orders.columns, market.to_daily()
    split = geo.Split.from_locations(test=ids[:15], control=ids[15:])
    assert measure_test_lift(market, split, daily=daily[daily.orders > 0]) == measure_test_lift(
        market, split
    )


def test_each_cell_is_read_against_the_control():
    ids = MARKET.orders.columns
    split = geo.Split.from_locations(test=[ids[:10], ids[10:20]], control=ids[20:])
    market = MARKET.apply_lift(ids[:10], 0.2, HISTORY)
    assert measure_test_lift(market, split, cell=1).relative == pytest.approx(0.2, abs=0.04)
    assert measure_test_lift(market, split, cell=2).relative == pytest.approx(0, abs=0.04)


def test_controls_that_another_experiment_treats_are_left_out(split):
    treated_ids = split.control_locations[::2]
    other = geo.Treated(treated_ids, MARKET.get_date(HISTORY - 7), MARKET.get_date(HISTORY + 20))
    lift = measure_test_lift(
        MARKET.apply_lift(treated_ids, 0.3, HISTORY - 7, HISTORY + 21), split, treated=[other]
    )
    assert not set(lift.weights) & set(treated_ids)
    untreated = measure_test_lift(MARKET, split, treated=[other])
    assert lift.relative == pytest.approx(untreated.relative, abs=0.001)
    assert abs(lift.relative) < 3 * lift.standard_error


def test_a_window_inside_the_designs_history_can_be_read(split):
    lift = geo.measure_lift(
        MARKET.to_daily(), split, start=MARKET.get_date(35), end=MARKET.get_date(62)
    )
    assert abs(lift.relative) < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "method 'magic'.*weighted, tbr"),
        ({"cell": 2}, "cell=2"),
        ({"alpha": 10}, "alpha=10"),
        ({"start": "soon"}, "start='soon'"),
        ({"end": MARKET.get_date(0)}, "end=2024-01-01"),
        ({"start": MARKET.get_date(10)}, " 10 .*start=2024-01-11"),
        ({"daily": MARKET.to_daily(HISTORY)}, "start=2024-07-01 to end=2024-07-28"),
        (
            {"daily": MARKET.to_daily().eval("location_id = location_id.str.upper()")},
            "p00.*P0000",
        ),
    ],
)
def test_a_readout_with_invalid_arguments_names_them(split, options, message):
    with pytest.raises(DataError, match=message):
        measure_test_lift(MARKET, split, **options)


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ({"test": ["a"], "control": ["a", "b"]}, ": a"),
        ({"test": [], "control": ["b"]}, "needs a location"),
        ({"test": "Turku", "control": ["b"]}, "not one string"),
    ],
)
def test_a_malformed_split_is_rejected(arms, message):
    with pytest.raises(DataError, match=message):
        geo.Split.from_locations(**arms)
