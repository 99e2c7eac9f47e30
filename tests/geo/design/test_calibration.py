"""Error rates on simulated markets. A nominal rate fails a bound with probability 1%."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from geoab_tasks import geo
from geoab_tasks.errors import DataError
from geoab_tasks.simulation.geo_coverage import Scenario, score_scenario
from geoab_tasks.simulation.markets import simulate_market

MARKET_COUNT = 200


def compute_bound(nominal_rate, quantile):
    return binom.ppf(quantile, MARKET_COUNT, nominal_rate) / MARKET_COUNT


def test_intervals_cover_and_the_claimed_mde_is_detected():
    scenario = Scenario(location_counts=(20, 30), history_days=(91, 182))
    figures = score_scenario(scenario, range(MARKET_COUNT))
    # Intervals may be conservative: the upper bounds are those of 93% coverage and 85% power.
    assert compute_bound(0.90, 0.01) <= figures["coverage"] <= compute_bound(0.93, 0.99)
    assert compute_bound(0.80, 0.01) <= figures["power"] <= compute_bound(0.85, 0.99)


def test_the_aa_check_holds_its_error_rate_on_drifting_series():
    p_values = []
    for seed in range(MARKET_COUNT):
        market = simulate_market(3, 154, seed=seed, mean_orders=5000, events=False)
        split = geo.Split.from_locations(test=["p0000"], control=["p0001", "p0002"])
        assessment = geo.assess_split(market.to_daily(), split, other_durations_days=())
        p_values.append(assessment.aa_p_value)
    assert np.mean(np.array(p_values) < 0.1) <= compute_bound(0.10, 0.99)
    assert 0.4 < np.median(p_values) < 0.6


@given(
    location_count=st.integers(2, 12),
    history=st.integers(21, 100),
    days=st.sampled_from([1, 10, 28, 90]),
    shape=st.sampled_from(["constant", "sparse", "refunds", "weekdays", "huge", "late"]),
    method=st.sampled_from(["weighted", "tbr", "synthetic_control"]),
    seed=st.integers(0, 1000),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_markets_give_finite_figures_or_a_data_error(
    location_count, history, days, shape, method, seed
):
    market = simulate_market(location_count, history + days, seed=seed, mean_orders=10)
    daily = market.to_daily()
    uniform_draws = np.random.default_rng(seed).random(len(daily))
    daily["revenue"] = {
        "constant": 5.0,
        "sparse": 1.0 * (uniform_draws < 0.05),
        "refunds": daily.orders - 40 * (uniform_draws < 0.2),
        "weekdays": daily.orders * (daily.date.dt.day_of_week < 5),
        "huge": daily.orders * 1e12,
        "late": daily.orders * (daily.index >= location_count * (history - 10)),
    }[shape]
    start = market.get_date(history)
    try:
        split = geo.design_split(
            daily, market.locations, start=start, duration_days=days, metric="revenue"
        )
        assessment = geo.assess_split(daily, split, market.locations, start=start, method=method)
        lift = geo.measure_lift(daily, split, start=start, end=market.get_date(-1), method=method)
    except DataError:
        is_without_revenue = shape == "weekdays" and days == 1 and start.weekday() >= 5
        assert shape in {"sparse", "refunds", "late"} or location_count == 2 or is_without_revenue
        return
    figures = [
        split.mde,
        assessment.mde,
        assessment.correlation,
        assessment.imbalance,
        lift.p_value,
    ]
    assert np.isfinite([*figures, *lift.interval, *lift.daily.cumulative_high]).all()
    assert lift.interval[0] <= lift.relative <= lift.interval[1]
