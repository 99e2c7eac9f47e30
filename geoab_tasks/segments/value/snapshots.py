"""Builds the training data: customers as of earlier cutoffs, with what they booked next."""

from dataclasses import dataclass

import numpy as np

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.value.features import (
    CustomerSummary,
    FeatureScale,
    fit_scale,
    summarize_customers,
)
from geoab_tasks.segments.value.history import History

_MAX_SNAPSHOTS = 12
_MIN_STEP_DAYS = 14
_WEIGHT_HALF_LIFE_DAYS = 120
_MIN_HISTORY_DAYS = 28  # before a cutoff
_TRAINING_DAYS = 400  # how far the cutoffs reach back beyond one horizon
_MAX_REPEAT_CUSTOMERS, _MAX_ONE_TIME_CUSTOMERS = 20_000, 3_000


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The customers who had booked before one cutoff."""

    summary: CustomerSummary
    scale: FeatureScale
    # The outcomes cover the horizon, or the part of it that the history has.
    later_bookings: Floats
    later_revenue: Floats
    customer_weights: Floats  # the inverse of the sampling probability
    weight: float  # lower for an older cutoff, and where outcome periods overlap


def build_snapshots(history: History, horizon_days: int) -> list[Snapshot]:
    """Return a snapshot per cutoff, newest first. A very short history gives none."""
    reach_days = min(history.day_count - _MIN_HISTORY_DAYS, horizon_days + _TRAINING_DAYS)
    step_days = max(_MIN_STEP_DAYS, reach_days // _MAX_SNAPSHOTS)
    sample, weights = _subsample_customers(history)
    snapshots = []
    for cutoff in range(-step_days, -reach_days - 1, -step_days):
        earlier = sample.truncate(cutoff)
        if not earlier.day_count:
            break
        codes, summary = earlier.customer_codes, summarize_customers(earlier, horizon_days)
        snapshots.append(
            Snapshot(
                summary,
                fit_scale(summary, weights[codes]),
                *sample.sum_period(codes, cutoff, cutoff + horizon_days),
                customer_weights=weights[codes],
                weight=2 ** (min(cutoff + horizon_days, 0) / _WEIGHT_HALF_LIFE_DAYS)
                * min(step_days / horizon_days, 1),
            )
        )
    return snapshots


def _subsample_customers(history: History) -> tuple[History, Floats]:
    """Return a stratified sample, and its weights by customer code.

    One-time customers are often the great majority, and their outcome is always zero.
    """
    weights = np.zeros(history.customers[-1] + 1)
    is_repeat, rng = history.row_counts > 1, np.random.default_rng(0)
    for mask, limit in ((is_repeat, _MAX_REPEAT_CUSTOMERS), (~is_repeat, _MAX_ONE_TIME_CUSTOMERS)):
        codes = history.customer_codes[mask]
        weights[rng.permutation(codes)[:limit]] = max(len(codes) / limit, 1)
    return history.select_rows(weights[history.customers] > 0), weights
