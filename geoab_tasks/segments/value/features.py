"""Summarizes each customer's history, and defines each method's regressors."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.value.history import YEAR_DAYS, History

Method = Literal["model", "rfm", "last_period"]
METHODS: tuple[Method, ...] = get_args(Method)
_HALF_LIVES = np.array([[14], [60], [240]])  # days
_QUINTILES = (0.2, 0.4, 0.6, 0.8)
# The prior of a booking rate is half a booking in 30 days.
_PRIOR_BOOKINGS, _PRIOR_DAYS = 0.5, 30


@dataclass(frozen=True, eq=False)
class CustomerSummary:
    """Arrays with one value per customer, or one row per half-life if they are decayed."""

    recency: Floats  # days since the last booking
    tenure: Floats  # days since the first booking
    booking_days: Floats
    bookings: Floats
    revenue: Floats
    last_period_revenue: Floats
    last_period_days: Floats  # with a booking
    year_ago_days: Floats  # with a booking, in the coming period a year earlier
    decayed_booking_days: Floats
    decayed_revenue: Floats  # at the middle half-life

    @property
    def mean_interval(self) -> Floats:
        """The days between booking days; 0 for a one-time customer."""
        return np.asarray((self.tenure - self.recency) / (self.booking_days - 1).clip(1))

    @property
    def rfm(self) -> tuple[Floats, Floats, Floats]:
        """Recency, frequency and monetary value, each higher for a better customer."""
        return -self.recency, self.bookings, self.revenue


@dataclass(frozen=True)
class FeatureScale:
    """The statistics of all customers that one customer's regressors depend on."""

    mean_amount: float  # the mean over customers of the revenue per booking day
    rfm_thresholds: tuple[tuple[float, ...], ...]


def summarize_customers(history: History, period_days: int) -> CustomerSummary:
    ages = np.cumsum(history.get_observed_mask()[::-1])[-history.days - 1]  # in days with data
    decay = (2 ** (-np.arange(history.day_count + 1) / _HALF_LIVES)).take(ages, axis=1)
    return CustomerSummary(
        recency=ages[history.last_rows].astype(float),
        tenure=ages[history.first_rows].astype(float),
        booking_days=history.row_counts.astype(float),
        bookings=history.sum_by_customer(history.bookings),
        revenue=history.sum_by_customer(history.revenue),
        last_period_revenue=history.sum_by_customer(history.revenue * (ages <= period_days)),
        last_period_days=history.sum_by_customer(1.0 * (ages <= period_days)),
        year_ago_days=history.sum_by_customer(
            1.0 * ((history.days >= -YEAR_DAYS) & (history.days < period_days - YEAR_DAYS))
        ),
        decayed_booking_days=np.array([history.sum_by_customer(row) for row in decay]),
        decayed_revenue=history.sum_by_customer(history.revenue * decay[1]),
    )


def fit_scale(summary: CustomerSummary, weights: Floats) -> FeatureScale:
    return FeatureScale(
        float(np.average(summary.revenue / summary.booking_days, weights=weights)) or 1.0,
        tuple(compute_rank_thresholds(values, _QUINTILES, weights) for values in summary.rfm),
    )


def compute_rank_thresholds(
    values: Floats, shares: tuple[float, ...], weights: Floats | None = None
) -> tuple[float, ...]:
    """Return the lowest value that ranks above each of `shares`. Ties have their mean rank."""
    distinct_values, indices = np.unique(values, return_inverse=True)
    counts = np.bincount(indices, weights)
    mean_ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
    thresholds = np.append(distinct_values, distinct_values[-1] + 1)
    return tuple(thresholds[np.searchsorted(mean_ranks, shares, side="right")].tolist())


def build_regressors(method: Method, summary: CustomerSummary, scale: FeatureScale) -> Floats:
    """Return shape (regressors, customers). Stored coefficients depend on these definitions."""
    return np.array(_REGRESSOR_FUNCTIONS[method](summary, scale))


def get_prior_coefficients(method: Method, *, for_revenue: bool) -> Floats:
    """Return the coefficients that are used as far as the bookings do not contradict them."""
    priors: dict[Method, list[float]] = {
        "model": [float(for_revenue), 0, 0.5, 0.5, *[0] * 14],  # amount × rate
        "rfm": [2, 0],
        "last_period": [0.5, 0],
    }
    return np.array(priors[method], float)


def _list_model_regressors(summary: CustomerSummary, scale: FeatureScale) -> list[Floats]:
    recency, tenure, days = summary.recency, summary.tenure, summary.booking_days
    first_day_decay = np.exp2(-tenure / _HALF_LIVES)
    decayed_tenures = _HALF_LIVES / np.log(2) * (1 - first_day_decay)
    decayed_repeats = summary.decayed_booking_days - first_day_decay
    # Amounts are relative to the market's mean, and shrunk towards it.
    amount = (summary.revenue / scale.mean_amount + 0.3) / (days + 0.3)
    recent_amount = (summary.decayed_revenue / scale.mean_amount + 0.5 * amount) / (
        summary.decayed_booking_days[1] + 0.5
    )
    log_amount, log_recency = np.log(amount), np.log(recency + 7)
    return [
        log_amount,
        *np.log((decayed_repeats + _PRIOR_BOOKINGS) / (decayed_tenures + _PRIOR_DAYS)),
        np.log((days - 1 + _PRIOR_BOOKINGS) / (tenure + _PRIOR_DAYS)),
        np.log(recent_amount / amount),
        np.log(summary.bookings / days),
        np.log(recency),
        log_recency,
        np.log(tenure + 7),
        np.log1p(recency * days / (tenure - recency + 60)),  # the silence, in usual intervals
        # These reveal customers who book on a schedule or in a season.
        (summary.last_period_days > 0).astype(float),
        np.log1p(summary.year_ago_days),
        (summary.year_ago_days > 0) / days,
        # The fewer a customer's bookings, the less their amount and recency are typical.
        (days == 1).astype(float),
        1 / days,
        log_amount / days,
        log_recency / days,
    ]


def _list_rfm_regressors(summary: CustomerSummary, scale: FeatureScale) -> list[Floats]:
    quintiles = [
        np.searchsorted(thresholds, values, side="right")
        for thresholds, values in zip(scale.rfm_thresholds, summary.rfm, strict=True)
    ]
    score = np.mean(quintiles, axis=0) / len(_QUINTILES)  # from 0 to 1
    return [score, score**4]


def _list_last_period_regressors(summary: CustomerSummary, scale: FeatureScale) -> list[Floats]:
    revenue = summary.last_period_revenue / scale.mean_amount
    return [np.log1p(revenue), (revenue > 0).astype(float)]


_REGRESSOR_FUNCTIONS = {
    "model": _list_model_regressors,
    "rfm": _list_rfm_regressors,
    "last_period": _list_last_period_regressors,
}
