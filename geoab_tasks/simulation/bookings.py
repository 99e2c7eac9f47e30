"""Simulates the demo's restaurant bookings, from customers in six planted segments."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

CUSTOMERS = 78_483
HISTORY_DAYS = 540
CATEGORIES = {
    "discount": ("10%", "20%", "30%", "50%"),
    "tier": ("Budget", "Casual", "Upscale", "Fine dining"),
    "cuisine": ("Nordic", "Italian", "Japanese", "Thai", "Indian", "Burgers", "Georgian", "Cuban"),
}
_START_HOURS = np.array([12, 15, 19])
# Of the Dirichlet distribution of a customer's level probabilities around their segment's.
_CONCENTRATION = 25


@dataclass(frozen=True)
class _SegmentParameters:
    customer_share: float
    mean_bookings: float  # per customer, over the whole history
    median_amount: float
    weekend_share: float
    # Relative weights: one per start hour, or per level of the category.
    hours: tuple[int, ...]
    discount: tuple[int, ...]
    tier: tuple[int, ...]
    cuisine: tuple[int, ...]
    inactive_days: int = 0  # at the end of the history


# fmt: off
SEGMENTS = {
    "deal hunters": _SegmentParameters(
        0.22, 9, 28, 0.25, (15, 65, 20), (2, 4, 14, 80), (20, 50, 25, 5),
        (12, 20, 18, 18, 14, 14, 2, 2)),
    "office lunchers": _SegmentParameters(
        0.16, 18, 17, 0.04, (88, 6, 6), (30, 55, 10, 5), (70, 26, 3, 1),
        (8, 10, 14, 32, 28, 6, 1, 1)),
    "fine diners": _SegmentParameters(
        0.11, 6, 140, 0.45, (4, 4, 92), (82, 12, 4, 2), (1, 4, 25, 70),
        (62, 14, 16, 2, 2, 1, 2, 1)),
    "weekend families": _SegmentParameters(
        0.20, 7, 68, 0.88, (45, 35, 20), (15, 30, 45, 10), (14, 76, 8, 2),
        (5, 48, 3, 4, 4, 34, 1, 1)),
    "sushi lovers": _SegmentParameters(
        0.13, 10, 55, 0.30, (10, 8, 82), (20, 40, 32, 8), (3, 17, 72, 8),
        (3, 4, 82, 6, 2, 1, 1, 1)),
    "lapsed": _SegmentParameters(
        0.18, 3, 36, 0.30, (20, 15, 65), (20, 25, 35, 20), (35, 45, 16, 4),
        (12, 22, 12, 16, 14, 20, 2, 2), inactive_days=270),
}
# fmt: on


def simulate_customers(count: int = CUSTOMERS, *, seed: int = 0) -> pd.DataFrame:
    """Return `count` rows of user_id ("u0", "u1", ...) and segment, a key of SEGMENTS."""
    shares = [segment.customer_share for segment in SEGMENTS.values()]
    names = np.random.default_rng(seed).choice(list(SEGMENTS), count, p=shares)
    return pd.DataFrame({"user_id": "u" + pd.RangeIndex(count).astype(str), "segment": names})


def simulate_bookings(customers: pd.DataFrame, *, end: dt.date, seed: int = 0) -> pd.DataFrame:
    """Return bookings for the result of `simulate_customers`, in the HISTORY_DAYS before `end`.

    The columns are booking_id, user_id, booked_at (naive local time), amount, the CATEGORIES and
    cancelled_at. Guest bookings add 2% to the rows, and cancelled bookings 3%.
    """
    rng = np.random.default_rng([seed, 1])
    bookings = pd.concat(
        _simulate_segment_bookings(members["user_id"], SEGMENTS[name], end, rng)
        for name, members in customers.groupby("segment")
    )
    guests = bookings.sample(frac=0.02, random_state=rng).assign(user_id=pd.Series(dtype=str))
    cancelled = bookings.sample(frac=0.03, random_state=rng)
    cancelled["cancelled_at"] = cancelled["booked_at"] + pd.Timedelta(minutes=30)
    bookings = pd.concat([bookings, guests, cancelled], ignore_index=True)
    bookings = bookings.sort_values("booked_at", kind="stable", ignore_index=True)
    bookings.insert(0, "booking_id", "b" + bookings.index.astype(str))
    return bookings


def _simulate_segment_bookings(
    user_ids: pd.Series, segment: _SegmentParameters, end: dt.date, rng: np.random.Generator
) -> pd.DataFrame:
    customer_count = len(user_ids)
    booking_counts = 1 + rng.poisson(rng.gamma(6, (segment.mean_bookings - 1) / 6, customer_count))
    customer_indices = np.repeat(np.arange(customer_count), booking_counts)
    row_count = len(customer_indices)

    def draw_level_indices(weights: ArrayLike) -> NDArray[np.int64]:
        alpha = _CONCENTRATION * np.divide(weights, np.sum(weights))
        thresholds = rng.dirichlet(alpha, customer_count).cumsum(axis=1)[customer_indices, :-1]
        return np.asarray((rng.random((row_count, 1)) > thresholds).sum(axis=1))

    calendar = pd.date_range(end=end, periods=HISTORY_DAYS + 1)[: -1 - segment.inactive_days]
    dates = np.where(
        draw_level_indices([1 - segment.weekend_share, segment.weekend_share]),
        rng.choice(calendar[calendar.day_of_week >= 5], row_count),
        rng.choice(calendar[calendar.day_of_week < 5], row_count),
    )
    start_hours = _START_HOURS[draw_level_indices(segment.hours)]
    minutes = 60 * start_hours + 15 * rng.integers(0, 8, row_count)
    customer_medians = rng.lognormal(np.log(segment.median_amount), 0.2, customer_count)
    amounts = customer_medians[customer_indices] * rng.lognormal(0, 0.25, row_count)
    bookings = {
        "user_id": user_ids.array.take(customer_indices),
        "booked_at": dates + minutes.astype("timedelta64[m]"),
        "amount": amounts.round(2),
    }
    for column, levels in CATEGORIES.items():
        level_indices = draw_level_indices(getattr(segment, column))
        bookings[column] = pd.array(levels, dtype=str).take(level_indices)
    return pd.DataFrame(bookings)
