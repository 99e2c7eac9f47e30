"""Simulated shops, and the scoring of a forecast against later bookings."""

import datetime as dt

import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance

from geoab_tasks.simulation.repeat_buying import simulate_repeat_bookings

AS_OF = dt.date(2025, 11, 15)


def simulate_shop(customer_count=4_000, *, history_days=800, later_days=91, seed=0, **arguments):
    """Return the bookings of `history_days` before AS_OF, and of `later_days` from it."""
    return simulate_repeat_bookings(
        np.random.default_rng(seed),
        customer_count,
        end=AS_OF + dt.timedelta(days=later_days),
        day_count=history_days + later_days,
        **arguments,
    )


def sum_period(bookings, user_ids, start, day_count):
    """Return the `bookings` and `revenue` of each of `user_ids`, in their order."""
    days = (bookings["booked_at"] - pd.Timestamp(start)).dt.days
    amounts = bookings[days.between(0, day_count - 1)].groupby("user_id")["amount"]
    sums = amounts.agg(bookings="size", revenue="sum").reindex(user_ids, fill_value=0)
    return sums.reset_index(drop=True)


def compute_capture(actual, scores):
    """Return the share of `actual` in the fifth with the highest scores. Ties share evenly."""
    actual, scores = pd.Series(np.asarray(actual)), pd.Series(np.asarray(scores))
    top_indices = scores.nlargest(len(scores) // 5).index
    return actual.groupby(scores).transform("mean")[top_indices].sum() / actual.sum()


def compute_deviance(actual, forecast):
    null_deviance = mean_poisson_deviance(actual, np.full(len(actual), actual.mean()))
    return mean_poisson_deviance(actual, forecast) / null_deviance


def compute_rfm_scores(bookings, user_ids, as_of):
    customers = bookings[bookings["booked_at"] < pd.Timestamp(as_of)].groupby("user_id")
    traits = [customers["booked_at"].max(), customers.size(), customers["amount"].sum()]
    return sum(np.ceil(5 * trait.rank(pct=True)) for trait in traits)[user_ids]
