"""Scenarios with and without planted customer segments, and a baseline method to compare with.

A scenario takes a random generator and a customer count. It returns one year of bookings before
AS_OF, and each customer's true segment index by user_id.
"""

import datetime as dt
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

AS_OF = dt.date(2026, 3, 2)

LabeledBookings = tuple[pd.DataFrame, pd.Series]
Scenario = Callable[[np.random.Generator, int], LabeledBookings]

_SINGLE_SEGMENT_PROBABILITIES = {"tier": [[0.5, 0.3, 0.2]], "cuisine": [[0.2] * 5]}


def simulate_labeled_bookings(
    rng: np.random.Generator,
    labels: NDArray[np.int64],
    *,
    repeat_rate: ArrayLike,
    median_amount: ArrayLike,
    inactive_days: ArrayLike = 0,
    level_probabilities: Mapping[str, ArrayLike] | None = None,
    concentration: float = 30,
    amount_sigma: float = 0.2,
    rate_shape: float = 6,
) -> LabeledBookings:
    """Simulate bookings for customers whose segment indices are `labels` (customers,).

    Args:
        rng: The source of all random draws.
        labels: Values from 0 to k - 1.
        repeat_rate: The mean number of bookings after the first; a scalar or shape (k,).
        median_amount: The median amount per booking; a scalar or shape (k,).
        inactive_days: Days without bookings before AS_OF; a scalar or shape (k,).
        level_probabilities: By categorical column, an array of shape (k, levels).
        concentration: The Dirichlet concentration of customers' level probabilities.
        amount_sigma: The standard deviation of customers' log median amounts in a segment.
        rate_shape: The gamma shape of customers' repeat rates. Higher is more homogeneous.
    """
    customer_count, k = len(labels), int(labels.max()) + 1
    rates, medians, min_ages = (
        np.broadcast_to(np.asarray(values, float), k)[labels]
        for values in (repeat_rate, median_amount, inactive_days)
    )
    booking_counts = 1 + rng.poisson(rng.gamma(rate_shape, rates / rate_shape))
    customer_indices = np.repeat(np.arange(customer_count), booking_counts)
    ages_in_days = rng.uniform(min_ages[customer_indices], 365)
    log_medians = rng.normal(np.log(medians), amount_sigma)
    bookings = pd.DataFrame(
        {
            "user_id": [f"u{index}" for index in customer_indices],
            "booked_at": pd.Timestamp(AS_OF) - pd.to_timedelta(ages_in_days, "D"),
            "amount": rng.lognormal(log_medians[customer_indices], 0.3),
        }
    )
    for column, probabilities in (level_probabilities or {}).items():
        weights = rng.gamma(concentration * np.asarray(probabilities)[labels] + 0.01)
        thresholds = (weights / weights.sum(axis=1, keepdims=True)).cumsum(axis=1)[customer_indices]
        levels = (rng.random((len(bookings), 1)) > thresholds[:, :-1]).sum(axis=1)
        bookings[column] = [f"{column} {level}" for level in levels]
    return bookings, pd.Series(labels, [f"u{index}" for index in range(customer_count)])


def build_level_probabilities(
    k: int, level_count: int, preference: float, *, offset: int = 0
) -> NDArray[np.float64]:
    """Return shape (k, level_count): segment i has extra mass `preference` on level i + offset.

    The remaining mass is uniform, and level indices wrap around.
    """
    preferred_levels = np.eye(level_count)[(np.arange(k) + offset) % level_count]
    return (1 - preference) / level_count + preference * preferred_levels


def _simulate_distinct(rng: np.random.Generator, customer_count: int) -> LabeledBookings:
    return simulate_labeled_bookings(
        rng,
        rng.integers(5, size=customer_count),
        repeat_rate=[3, 15, 6, 10, 5],
        median_amount=[20, 35, 120, 60, 45],
        level_probabilities={
            "tier": build_level_probabilities(5, 3, 0.7),
            "cuisine": build_level_probabilities(5, 6, 0.7),
        },
    )


def _simulate_overlapping(rng: np.random.Generator, customer_count: int) -> LabeledBookings:
    k = int(rng.integers(4, 9))
    level_probabilities = {
        column: rng.dirichlet(np.ones(level_count), k)
        for column, level_count in {"discount": 5, "tier": 4, "cuisine": 6}.items()
    }
    return simulate_labeled_bookings(
        rng,
        rng.choice(k, customer_count, p=rng.dirichlet(np.full(k, 12))),
        repeat_rate=rng.lognormal(1.8, 0.5, k),
        median_amount=rng.lognormal(3.5, 0.4, k),
        level_probabilities=level_probabilities,
        concentration=12,
        amount_sigma=0.35,
    )


def _simulate_rfm_only(rng: np.random.Generator, customer_count: int) -> LabeledBookings:
    return simulate_labeled_bookings(
        rng,
        rng.integers(4, size=customer_count),
        repeat_rate=[2, 30, 8, 8],
        median_amount=[25, 30, 200, 15],
        inactive_days=[200, 0, 0, 0],
        rate_shape=20,
    )


def _simulate_categories_only(rng: np.random.Generator, customer_count: int) -> LabeledBookings:
    return simulate_labeled_bookings(
        rng,
        rng.integers(4, size=customer_count),
        repeat_rate=9,
        median_amount=40,
        level_probabilities={
            "cuisine": build_level_probabilities(4, 4, 0.7),
            "tier": np.full((4, 3), 1 / 3),
        },
    )


def _simulate_unequal_sizes(rng: np.random.Generator, customer_count: int) -> LabeledBookings:
    return simulate_labeled_bookings(
        rng,
        rng.choice(3, customer_count, p=[0.7, 0.22, 0.08]),
        repeat_rate=[3, 8, 25],
        median_amount=[25, 50, 110],
        level_probabilities={
            "tier": build_level_probabilities(3, 3, 0.65),
            "cuisine": build_level_probabilities(3, 5, 0.6, offset=1),
        },
    )


def _simulate_homogeneous(rng: np.random.Generator, customer_count: int) -> LabeledBookings:
    return simulate_labeled_bookings(
        rng,
        np.zeros(customer_count, np.int64),
        repeat_rate=5,
        median_amount=40,
        level_probabilities=_SINGLE_SEGMENT_PROBABILITIES,
        concentration=1e4,
        amount_sigma=0,
        rate_shape=1e4,
    )


def _simulate_continuum(rng: np.random.Generator, customer_count: int) -> LabeledBookings:
    return simulate_labeled_bookings(
        rng,
        np.zeros(customer_count, np.int64),
        repeat_rate=6,
        median_amount=40,
        level_probabilities=_SINGLE_SEGMENT_PROBABILITIES,
        concentration=6,
        amount_sigma=0.6,
        rate_shape=1,
    )


def _simulate_sparse(rng: np.random.Generator, customer_count: int) -> LabeledBookings:
    return simulate_labeled_bookings(
        rng,
        np.zeros(customer_count, np.int64),
        repeat_rate=1,
        median_amount=40,
        level_probabilities={"tier": [[0.6, 0.4]]},
        concentration=4,
        amount_sigma=0.5,
        rate_shape=0.7,
    )


PLANTED_SCENARIOS: dict[str, Scenario] = {
    "distinct": _simulate_distinct,
    "overlapping": _simulate_overlapping,
    "rfm_only": _simulate_rfm_only,
    "categories_only": _simulate_categories_only,
    "unequal_sizes": _simulate_unequal_sizes,
}
STRUCTURELESS_SCENARIOS: dict[str, Scenario] = {
    "homogeneous": _simulate_homogeneous,
    "continuum": _simulate_continuum,
    "sparse": _simulate_sparse,
}


def list_category_columns(bookings: pd.DataFrame) -> list[str]:
    """Return the scenarios' categorical columns that `bookings` has."""
    return [column for column in ("discount", "tier", "cuisine") if column in bookings]


def fit_baseline(bookings: pd.DataFrame, k: int) -> pd.Series:
    """Return labels by user_id from k-means on standardized log RFM values and level shares."""
    customers = bookings.groupby("user_id")
    recency = (pd.Timestamp(AS_OF) - customers["booked_at"].max()).dt.days
    log_rfm = np.log1p(pd.concat([recency, customers.size(), customers["amount"].mean()], axis=1))
    shares = [
        pd.crosstab(bookings["user_id"], bookings[column], normalize="index")
        for column in list_category_columns(bookings)
    ]
    points = StandardScaler().fit_transform(np.column_stack([log_rfm, *shares]))
    return pd.Series(KMeans(k, n_init=10, random_state=0).fit_predict(points), recency.index)


def score_recovery(true_labels: pd.Series, labels: pd.Series) -> float:
    """Return the adjusted Rand index of `labels`. Both series are indexed by user_id."""
    return float(adjusted_rand_score(true_labels[labels.index], labels))
