"""Simulated orders by location, with the seasonality, drift and incidents of real markets."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geoab_tasks.simulation.processes import Floats, simulate_ar1

FIRST_DAY = dt.date(2024, 1, 1)


@dataclass(frozen=True)
class SimulatedMarket:
    orders: pd.DataFrame  # dates by location ids
    locations: pd.DataFrame  # location_id, latitude, longitude

    def to_daily(self, row_count: int | None = None) -> pd.DataFrame:
        """Return the first `row_count` days or weeks as rows of (date, location_id, orders)."""
        return self.orders.iloc[:row_count].stack().rename("orders").reset_index()

    def to_weeks(self) -> Self:
        """Return a copy with one row per complete week, dated by its first day."""
        complete = self.orders.iloc[: len(self.orders) // 7 * 7]
        return replace(self, orders=complete.resample("7D").sum())

    def get_date(self, row: int) -> dt.date:
        date: dt.date = self.orders.index[row].date()
        return date

    def apply_lift(
        self, location_ids: Iterable[str], lift: float, first_row: int, stop_row: int | None = None
    ) -> Self:
        """Return a copy in which those locations' orders on those rows are times 1 + `lift`."""
        factors = np.ones(self.orders.shape)
        factors[first_row:stop_row, self.orders.columns.isin(list(location_ids))] += lift
        return replace(self, orders=self.orders * factors)


def simulate_market(
    location_count: int = 60,
    day_count: int = 238,
    *,
    seed: int = 0,
    mean_orders: float = 150,
    sizes: ArrayLike | None = None,
    events: bool = True,
) -> SimulatedMarket:
    """Simulate towns around a few hubs, with seasons, weather, drift, holidays and overdispersion.

    The strength of each component varies with `seed`. `mean_orders` is per location-day, and
    `sizes`, (locations,), replaces the log-normal relative sizes. With `events`, locations also
    open, close permanently or temporarily, change level, and have one-day spikes.
    """
    rng, shape = np.random.default_rng(seed), (day_count, location_count)
    hubs = rng.uniform([58, 21], [65, 30], (max(3, location_count // 12), 2))
    hub_indices = rng.integers(len(hubs), size=location_count)
    positions = hubs[hub_indices] + rng.normal(0, [0.3, 0.6], (location_count, 2))
    if sizes is None:
        sizes = rng.lognormal(0, rng.uniform(0.7, 1.3), location_count)
    relative_sizes = np.asarray(sizes, float) / np.asarray(sizes, float).mean()

    def simulate_by_hub(autocorrelation: float) -> Floats:
        return simulate_ar1(rng, (day_count, len(hubs)), autocorrelation)[:, hub_indices]

    rows = np.arange(day_count)[:, None]
    leisure = rng.normal(0, 1, location_count)  # peaks at weekends, on holidays and in summer
    is_day_off = (rows % 7 >= 5) | (rng.random((day_count, 1)) < 0.025)
    season = np.sin(2 * np.pi * (rows / 365 + rng.random()))
    weather = simulate_ar1(rng, (day_count, 1), 0.6) + 0.5 * simulate_by_hub(0.6)
    volatility = rng.lognormal(0, 0.5, location_count) * relative_sizes**-0.2
    log_rates = (
        is_day_off * (0.2 + rng.uniform(0.05, 0.3) * leisure)
        + season * (0.2 + rng.uniform(0, 0.1) * (leisure + rng.normal(0, 1, location_count)))
        + weather * rng.uniform(0.01, 0.12) * (1 + 0.3 * leisure)
        + simulate_by_hub(0.97) * rng.uniform(0.005, 0.03)
        + simulate_ar1(rng, shape, 0.99) * rng.uniform(0.01, 0.06) * volatility
        + simulate_ar1(rng, shape, 0.4) * rng.uniform(0.03, 0.12) * volatility
    )
    rates = mean_orders * relative_sizes * np.exp(log_rates)
    if events:
        rates *= _simulate_events(rng, day_count, relative_sizes)

    ids = pd.Index([f"p{index:04}" for index in range(location_count)], name="location_id")
    dates = pd.date_range(FIRST_DAY, periods=day_count, name="date")
    latitude, longitude = positions.T
    return SimulatedMarket(
        pd.DataFrame(rng.poisson(rates).astype(float), dates, ids),
        pd.DataFrame({"location_id": ids, "latitude": latitude, "longitude": longitude}),
    )


def _simulate_events(rng: np.random.Generator, day_count: int, sizes: Floats) -> Floats:
    """(days, locations): the factor by which events multiply the order rate."""
    factors = np.ones((day_count, len(sizes)))

    def draw_events(rate_per_location_year: float) -> Iterator[tuple[int, int]]:
        count = rng.poisson(rate_per_location_year * len(sizes) * day_count / 365)
        rows = rng.integers(day_count, size=count)
        return zip(rows, rng.integers(len(sizes), size=count), strict=True)

    for row, column in draw_events(0.5):
        factors[row:, column] *= rng.lognormal(0, 0.15 / np.sqrt(1 + sizes[column]))
    for row, column in draw_events(1):
        factors[row, column] *= rng.uniform(1.3, 2.5)
    for row, column in draw_events(0.2):
        factors[row : row + rng.integers(1, 15), column] = 0
    for row, column in draw_events(0.1):
        if sizes[column] < 2:  # a large city never opens or closes as a whole
            factors[slice(row) if rng.random() < 0.5 else slice(row, None), column] = 0
    return factors
