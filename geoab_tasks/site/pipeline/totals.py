"""Adds a run's visits and conversions to the totals from which the lift is estimated."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geoab_tasks.site.arrays import Floats, sum_by_group
from geoab_tasks.site.bandit.amounts import (
    MAX_CAP_MULTIPLE,
    compute_amount_cap,
    find_rescaled_amounts,
)
from geoab_tasks.site.bandit.holdout import COUNT_COLUMNS
from geoab_tasks.site.bandit.revenue import MIN_AMOUNTS
from geoab_tasks.site.storage.traffic_state import TOTAL_COLUMNS
from geoab_tasks.site.traffic.monitor import BUCKET_COUNT

_MAX_RECENT_AMOUNTS = 10_000
_DAY_KEY = ["date", "holdout_share"]


class RevenueEstimate(NamedTuple):
    revenue: Floats  # of each conversion
    rescaled_count: int  # of new amounts that are in another unit
    recent_amounts: tuple[float, ...]  # with the new ones


def estimate_revenue(amounts: Floats, recent_amounts: tuple[float, ...]) -> RevenueEstimate:
    """Cap new `amounts` as in the optimizer. A missing or implausible one becomes the mean."""
    sample = np.concatenate([recent_amounts, amounts])
    next_amounts = tuple(sample[~np.isnan(sample)][-_MAX_RECENT_AMOUNTS:].tolist())
    is_rescaled = find_rescaled_amounts(sample)
    sample[is_rescaled] = np.nan
    new_rows = slice(len(recent_amounts), None)
    revenue = np.zeros(len(amounts))
    if (sample > 0).sum() >= MIN_AMOUNTS:
        cap = compute_amount_cap(sample)
        is_plausible, capped = sample <= MAX_CAP_MULTIPLE * cap, sample.clip(max=cap)
        revenue = np.where(is_plausible, capped, capped[is_plausible].mean())[new_rows]
    return RevenueEstimate(revenue, int(is_rescaled[new_rows].sum()), next_amounts)


def compute_increments(
    visits: pd.DataFrame, is_counted: np.ndarray, is_converted: np.ndarray, revenue: Floats
) -> pd.DataFrame:
    """Return each visit's addition to TOTAL_COLUMNS."""
    totals = {"visits": is_counted, "conversions": is_converted, "revenue": revenue}
    is_holdout = visits["is_holdout"].to_numpy(bool)
    increments = {name: values * ~is_holdout for name, values in totals.items()}
    increments |= {f"holdout_{name}": values * is_holdout for name, values in totals.items()}
    return pd.DataFrame(increments, index=visits.index, dtype=float)[TOTAL_COLUMNS]


def add_to_days(
    days: pd.DataFrame, visits: pd.DataFrame, increments: pd.DataFrame, timezone: str
) -> pd.DataFrame:
    """Return the rows of geoab.site_days. A late conversion counts on the date of its visit."""
    dates = visits["visited_at"].dt.tz_convert(timezone).dt.tz_localize(None).dt.normalize()
    rows = increments.assign(date=dates, holdout_share=visits["holdout_share"])
    rows = pd.concat([days, rows[increments.any(axis=1)]])
    totals = rows.groupby(_DAY_KEY, as_index=False)[TOTAL_COLUMNS].sum()
    return totals.astype(dict.fromkeys(COUNT_COLUMNS, "int64"))


def sum_by_bucket(visits: pd.DataFrame, increments: pd.DataFrame) -> Floats:
    return sum_by_group(visits["bucket"].to_numpy(), increments.to_numpy(), BUCKET_COUNT)
