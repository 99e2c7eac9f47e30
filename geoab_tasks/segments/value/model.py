"""A fitted value model as serializable data, sufficient to score any customer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.value.features import (
    CustomerSummary,
    Method,
    compute_rank_thresholds,
    summarize_customers,
)
from geoab_tasks.segments.value.forecaster import Forecaster, fit_forecasters
from geoab_tasks.segments.value.history import YEAR_DAYS, History, Mask

# From the lowest, each with the share of the customers that rank below it.
_TIER_RANKS = {"low": 0, "medium": 0.5, "high": 0.8, "top": 0.95}
VALUE_TIERS = tuple(reversed(_TIER_RANKS))
_VALUABLE_RANK = 0.8  # by the last year's revenue, among those who have any
# A regular customer is lapsing for a while after their silence has become unusually long.
_MIN_REGULAR_BOOKING_DAYS, _MIN_REGULAR_SPAN_DAYS = 3, 28
_OVERDUE_INTERVALS, _MIN_OVERDUE_DAYS, _LAPSING_DAYS = 2, 28, 91
_MIN_ACTIVE_DAYS = 182  # a short burst of bookings is not a usual pace


@dataclass(frozen=True)
class ValueModel:
    """The content of `customer_value_models.model`."""

    forecaster: Forecaster
    tier_thresholds: tuple[float, ...]  # the lowest expected revenue of each tier above `low`
    min_valuable_revenue: float  # in the last year

    def score(self, history: History) -> pd.DataFrame:
        """Return the columns of `geoab.customer_values` but user_id, with a row per customer."""
        forecaster = self.forecaster
        summary = summarize_customers(history, forecaster.horizon_days)
        forecast = forecaster.predict(summary)
        last_year_revenue = _sum_last_year(history)
        daily_revenue = last_year_revenue / _count_active_days(summary)
        usual_revenue = daily_revenue * forecaster.horizon_days * forecaster.season_multiplier
        shortfall = usual_revenue - forecast.expected_revenue
        is_valuable = last_year_revenue >= self.min_valuable_revenue
        is_at_risk = is_valuable & _detect_lapsing(summary) & (shortfall > 0)
        tier_indices = np.searchsorted(self.tier_thresholds, forecast.expected_revenue, "right")
        return pd.DataFrame(
            vars(forecast)
            | {
                "value_tier": pd.array(list(_TIER_RANKS), dtype="str").take(tier_indices),
                "is_at_risk": is_at_risk,
                "revenue_at_risk": np.where(is_at_risk, shortfall, 0),
            }
        )

    def to_json(self) -> str:
        return TypeAdapter(ValueModel).dump_json(self).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return TypeAdapter(cls).validate_json(text)


def fit_value_model(
    history: History, method: Method, *, horizon_days: int, gap_days: int
) -> ValueModel:
    summary = summarize_customers(history, horizon_days)
    (forecaster,) = fit_forecasters(
        history, summary, [method], horizon_days=horizon_days, gap_days=gap_days
    )
    forecast = forecaster.predict(summary)
    last_year_revenue = _sum_last_year(history)
    is_spender = last_year_revenue > 0
    spenders_revenue = last_year_revenue[is_spender] if is_spender.any() else np.zeros(1)
    return ValueModel(
        forecaster,
        compute_rank_thresholds(forecast.expected_revenue, tuple(_TIER_RANKS.values())[1:]),
        *compute_rank_thresholds(spenders_revenue, (_VALUABLE_RANK,)),
    )


def _sum_last_year(history: History) -> Floats:
    return history.sum_by_customer(history.revenue * (history.days >= -YEAR_DAYS))


def _count_active_days(summary: CustomerSummary) -> Floats:
    """Count the last year's days from a customer's first booking until their next was due."""
    active_days = summary.tenure.clip(max=YEAR_DAYS) - summary.recency + summary.mean_interval
    return np.asarray(active_days.clip(_MIN_ACTIVE_DAYS))


def _detect_lapsing(summary: CustomerSummary) -> Mask:
    max_usual_silence = (_OVERDUE_INTERVALS * summary.mean_interval).clip(_MIN_OVERDUE_DAYS)
    overdue_days = summary.recency - max_usual_silence
    return np.asarray(
        (summary.booking_days >= _MIN_REGULAR_BOOKING_DAYS)
        & (summary.tenure - summary.recency >= _MIN_REGULAR_SPAN_DAYS)
        & (overdue_days > 0)
        & (overdue_days <= _LAPSING_DAYS)
    )
