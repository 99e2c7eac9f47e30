from dataclasses import replace

import numpy as np
import pytest

from geoab_tasks import geo
from geoab_tasks.geo.data.panel import build_panel
from geoab_tasks.geo.data.timeline import build_timeline
from geoab_tasks.geo.estimation.backtest import Contrast, measure_errors
from geoab_tasks.geo.estimation.combined import CombinedEstimator
from geoab_tasks.geo.estimation.estimator import Estimator, Prediction
from geoab_tasks.simulation.markets import simulate_market

HISTORY = 182
MARKET = simulate_market(30, HISTORY + 28, seed=1, mean_orders=400, events=False)
SPLIT = geo.Split.from_locations(test=MARKET.orders.columns[:9], control=MARKET.orders.columns[9:])
TIMELINE = build_timeline(build_panel(MARKET.to_daily(HISTORY)), MARKET.get_date(HISTORY))
WINDOW = {"start": MARKET.get_date(HISTORY), "end": MARKET.get_date(-1)}


class PlantedEstimator(Estimator):
    """Has the error `errors[week]` in a window that begins in that week."""

    def __init__(self, errors):
        super().__init__(TIMELINE)
        self.errors = errors

    def predict(self, window):
        observed = np.ones(len(window.rows))
        predicted = observed / (1 + self.errors[window.rows.start // 7])
        return Prediction(observed, predicted, window.is_control / window.is_control.sum())


def combine(default_errors, other_errors):
    members = {"weighted": PlantedEstimator(default_errors), "tbr": PlantedEstimator(other_errors)}
    return CombinedEstimator(members, Contrast(SPLIT))


@pytest.mark.parametrize(
    ("other_error", "expected"), [(0.02, 1 / 5), (0.01, 4 / 5), (0.04, 1 / 65)]
)
def test_weights_follow_the_backtests(other_error, expected):
    estimator = combine(np.full(26, 0.02), np.full(26, other_error))
    assert estimator.choose_weights()["tbr"] == pytest.approx(expected)


def test_a_placebo_test_does_not_choose_its_own_weights():
    errors = np.full(26, 0.01)
    errors[12] = 0.5
    estimator = combine(np.full(26, 0.01), errors)
    assert estimator.choose_weights()["tbr"] < 0.001
    assert estimator.choose_weights(range(84, 112))["tbr"] == pytest.approx(1 / 5)
    backtests = measure_errors(estimator, Contrast(SPLIT), 28).backtests
    expected = 1 / (4 / 5 / 1.01 + 1 / 5 / 1.5) - 1
    assert max(backtest.error for backtest in backtests) == pytest.approx(expected)


def test_the_readout_is_the_mean_of_the_estimators_under_the_historys_weights():
    weights = geo.assess_split(MARKET.to_daily(HISTORY), SPLIT, method="auto").estimator_weights
    assert sum(weights.values()) == pytest.approx(1)
    daily = MARKET.apply_lift(SPLIT.test_locations, 0.1, HISTORY).to_daily()
    lift = geo.measure_lift(
        daily, replace(SPLIT, estimator_weights=weights), method="auto", **WINDOW
    )
    lifts = {name: geo.measure_lift(daily, SPLIT, method=name, **WINDOW) for name in weights}
    expected = sum(weight * lifts[name].predicted for name, weight in weights.items())
    assert lift.predicted == pytest.approx(expected, rel=0.002)
    assert lift.interval[0] < 0.1 < lift.interval[1]


def test_frozen_weights_replace_the_historys():
    split = replace(SPLIT, estimator_weights={"synthetic_did": 1.0})
    frozen, alone = (
        geo.measure_lift(MARKET.to_daily(), split, method=method, **WINDOW)
        for method in ("auto", "synthetic_did")
    )
    assert frozen.relative == pytest.approx(alone.relative)
