"""Measures coverage and power on simulated markets, with the search for a split included."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from geoab_tasks import geo
from geoab_tasks.choices import EstimatorName
from geoab_tasks.simulation.markets import simulate_market

DESIGN_DAYS = 28


@dataclass(frozen=True)
class Scenario:
    """Each market draws its size, history and volume from the first three fields."""

    location_counts: tuple[int, ...] = (20, 40, 80, 160)
    history_days: tuple[int, ...] = (91, 182, 273, 364)
    mean_orders: tuple[float, ...] = (5, 50, 500)
    options: dict[str, Any] = field(default_factory=dict)  # of `design_split`
    has_dominant_city: bool = False  # with half of the market
    missing_day_share: float = 0.0
    wait_days: int = 0
    readout_days: int = DESIGN_DAYS
    method: EstimatorName = "weighted"


def score_scenario(scenario: Scenario, seeds: Iterable[int]) -> pd.Series:
    """Return coverage and, where the design's MDE applies, power and the median MDE."""
    results = pd.DataFrame([_simulate_test(scenario, seed) for seed in seeds])
    return results.agg({name: "median" if "median" in name else "mean" for name in results})


def _simulate_test(scenario: Scenario, seed: int) -> dict[str, float]:
    """Design on the history, then measure a random planted lift, and one equal to the MDE."""
    rng = np.random.default_rng([seed, 1])
    location_count = int(rng.choice(scenario.location_counts))
    history_days = int(rng.choice(scenario.history_days))
    first_row = history_days + scenario.wait_days
    sizes = rng.lognormal(0, 1, location_count)
    sizes[0] = sizes[1:].sum()
    market = simulate_market(
        location_count,
        first_row + scenario.readout_days,
        seed=seed,
        mean_orders=rng.choice(scenario.mean_orders),
        sizes=sizes if scenario.has_dominant_city else None,
    )
    dates = market.orders.index
    missing_dates = dates[rng.random(len(dates)) < scenario.missing_day_share]

    def drop_missing_dates(daily: pd.DataFrame) -> pd.DataFrame:
        return daily[~daily["date"].isin(missing_dates)]

    start, end = market.get_date(first_row), market.get_date(-1)
    history = drop_missing_dates(market.to_daily(history_days))
    split = geo.design_split(history, market.locations, start=start, **scenario.options)

    def measure_planted(lift: float) -> geo.Lift:
        daily = market.apply_lift(split.test_locations, lift, first_row).to_daily()
        return geo.measure_lift(
            drop_missing_dates(daily), split, start=start, end=end, method=scenario.method, cell=1
        )

    planted_lift = rng.uniform(0, 0.2)
    low, high = measure_planted(planted_lift).interval
    result = {"coverage": float(low <= planted_lift <= high)}
    if scenario.readout_days == DESIGN_DAYS and scenario.method == "weighted":
        assert split.mde is not None
        lift = measure_planted(split.mde)
        result["power"] = float(lift.p_value < split.alpha and lift.relative > 0)
        result["median MDE"] = split.mde
    return result
