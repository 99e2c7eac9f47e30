"""Simulates repeat buying with dropout, for value forecasts."""

import datetime as dt

import numpy as np
import pandas as pd

_MEAN_LIFETIME_DAYS = 500


def simulate_repeat_bookings(
    rng: np.random.Generator,
    customer_count: int,
    *,
    end: dt.date,
    day_count: int = 900,
    mean_interval_days: float = 60,
    is_scheduled: bool = False,
    season_amplitude: float = 0,
) -> pd.DataFrame:
    """Return user_id, booked_at and amount for the `day_count` days before `end`.

    Customers arrive evenly and leave after an exponential lifetime. Until then they book as a
    Poisson process with a gamma-distributed rate (Pareto/NBD), or, if `is_scheduled`, one fixed
    amount every `mean_interval_days`. The log rate follows a yearly cosine of `season_amplitude`
    that peaks on 1 January.
    """
    arrivals = rng.uniform(-day_count - _MEAN_LIFETIME_DAYS, 0, customer_count)
    lifetimes = np.minimum(rng.exponential(_MEAN_LIFETIME_DAYS, customer_count), -arrivals)
    if is_scheduled:
        counts = 1 + (lifetimes // mean_interval_days).astype(int)
    else:
        rates = rng.gamma(0.7, 1 / 0.7, customer_count) / mean_interval_days
        counts = 1 + rng.poisson(rates * lifetimes)
    customers = np.repeat(np.arange(customer_count), counts)
    ordinals = np.arange(len(customers)) - (counts.cumsum() - counts)[customers]
    amounts = rng.lognormal(3.5, 0.7, customer_count)[customers]
    if is_scheduled:
        delays = ordinals * mean_interval_days
    else:
        delays = (ordinals > 0) * rng.uniform(0, lifetimes[customers])
        amounts *= rng.lognormal(0, 0.5, len(customers))
    days = arrivals[customers] + delays
    booked_at = pd.Timestamp(end) + pd.to_timedelta(days, unit="D").floor("s")
    season = season_amplitude * (np.cos(2 * np.pi * booked_at.day_of_year / 365) - 1)
    bookings = pd.DataFrame(
        {"user_id": customers.astype(str), "booked_at": booked_at, "amount": amounts.round(2)}
    )
    is_kept = (days >= -day_count) & (rng.random(len(days)) < np.exp(season))
    return bookings[is_kept].reset_index(drop=True)
