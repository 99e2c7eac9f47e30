"""Simulated orders of an online shop: seasons, campaigns, regional weather and invalid rows."""

import datetime as dt

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from geoab_tasks.simulation.processes import Floats, simulate_ar1
from geoab_tasks.simulation.towns import TIMEZONE

KNOWN_CUSTOMERS = 78_483
_WEEKDAYS = np.array([1.14, 1.06, 1.02, 0.97, 0.84, 0.80, 1.17])
_OUTAGE_DAYS_BEFORE_END = 200


def simulate_orders(
    towns: pd.DataFrame, *, end: dt.date, days: int = 504, daily_orders: int = 1800, seed: int = 0
) -> pd.DataFrame:
    """One row per order in `towns`, for the `days` before `end`. Instants are in UTC.

    The columns are order_id, location_id, ordered_at, amount, user_id, cancelled_at and
    refunded_amount. A few orders have a blank or unknown location, and one day is missing.
    """
    rng = np.random.default_rng(seed)
    dates = pd.date_range(end=end - dt.timedelta(days=1), periods=days)
    rates = _simulate_market_demand(dates, rng)[:, None] * _simulate_local_demand(towns, dates, rng)
    counts = rng.poisson(rates * daily_orders / rates.sum(axis=1).mean())
    if days > _OUTAGE_DAYS_BEFORE_END:
        counts[-_OUTAGE_DAYS_BEFORE_END] = 0
    day, town = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(towns))
    size = len(day)

    midnights = dates.tz_localize(TIMEZONE).tz_convert("UTC").as_unit("s")
    seconds = (rng.beta(3.2, 1.9, size) * 23 * 3600).astype("timedelta64[s]")
    ordered_at = pd.Series(midnights[day] + seconds)
    delays = rng.integers(60, 2 * 86_400, size).astype("timedelta64[s]")
    amount = rng.lognormal(4.0, 0.55, size).round(2)
    outcome_draws, address_draws = rng.random((2, size))
    location_id = towns["location_id"].take(town).reset_index(drop=True)
    return pd.DataFrame(
        {
            "order_id": "o" + _to_text(np.arange(size)),
            "location_id": location_id.mask(address_draws < 0.004, "abroad").mask(
                address_draws < 0.001
            ),
            "ordered_at": ordered_at,
            "amount": amount,
            "user_id": _draw_user_ids(towns, town, rng),
            "cancelled_at": (ordered_at + delays).where(outcome_draws < 0.025),
            "refunded_amount": np.where(outcome_draws > 0.95, (amount / 2).round(2), np.nan),
        }
    )


def _simulate_market_demand(dates: pd.DatetimeIndex, rng: Generator) -> Floats:
    """(days,): the demand factor that all towns share."""
    day = dates.day_of_year.to_numpy()
    peaks = [(331, 4, 0.7), (345, 9, 0.25), (359, 2, -0.45), (172, 2, -0.3), (200, 22, -0.12)]
    season = sum(height * np.exp(-(((day - top) / width) ** 2)) for top, width, height in peaks)
    growth = 0.12 * np.arange(len(dates)) / 365
    campaigns = 0.06 * simulate_ar1(rng, (len(dates), 1), 0.8)[:, 0]
    return np.asarray(_WEEKDAYS[dates.day_of_week] * np.exp(season + growth + campaigns))


def _simulate_local_demand(towns: pd.DataFrame, dates: pd.DatetimeIndex, rng: Generator) -> Floats:
    """(days, towns): each town's level, with its regional and idiosyncratic variation."""
    population = towns["population"].to_numpy(float)
    level = population**1.08 * rng.lognormal(0, 0.15, len(towns))

    # In July people leave the cities for their cottages.
    july = np.exp(-(((dates.day_of_year.to_numpy() - 196) / 24) ** 2))
    urban = np.log(population) - np.average(np.log(population), weights=level)
    holidays = -0.035 * np.outer(july, urban)

    # Weather and local competitors: shocks that last for weeks and fade over some 150 km.
    km = towns[["latitude", "longitude"]].to_numpy() * [111, 51]
    sources = km[rng.choice(len(towns), 24)]
    loadings = np.exp(-((km - sources[:, None]) ** 2).sum(axis=2) / 150**2)
    loadings /= np.linalg.norm(loadings, axis=0) + 1e-9
    regional = 0.045 * simulate_ar1(rng, (len(dates), len(sources)), 0.95) @ loadings

    idiosyncratic = 0.02 * simulate_ar1(rng, (len(dates), len(towns)), 0.9)
    return np.asarray(level * np.exp(holidays + regional + idiosyncratic))


def _draw_user_ids(towns: pd.DataFrame, town: NDArray[np.intp], rng: Generator) -> pd.Series:
    """Known customers (u0, u1, ...), who each live in one town; newcomers (n...); and guests."""
    shares = (towns["population"] / towns["population"].sum()).to_numpy()
    position = shares.cumsum()[town] - shares[town] * rng.uniform(0.001, 1, len(town))
    number = _to_text((position * KNOWN_CUSTOMERS).astype(int))
    kind = rng.random(len(town))
    return ("u" + number).where(kind < 0.75, "n" + number).where(kind < 0.9)


def _to_text(numbers: NDArray[np.integer]) -> pd.Series:
    return pd.Series(numbers, dtype="int64[pyarrow]").astype("string[pyarrow]").astype(str)
