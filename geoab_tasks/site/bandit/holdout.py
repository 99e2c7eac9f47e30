"""Estimates the lift of the optimized pages over a random holdout that sees the original page."""

import math
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from geoab_tasks.config.site import Objective
from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.site.arrays import Floats

COUNT_COLUMNS = ["visits", "conversions", "holdout_visits", "holdout_conversions"]
REVENUE_COLUMNS = ["revenue", "holdout_revenue"]
MIN_CONVERSIONS = 10  # per arm, for the normal approximation
MIXTURE_SCALE = 0.2  # The confidence sequence is tightest for log lifts of about this size.


@dataclass(frozen=True)
class HoldoutLift:
    relative: float  # 0.02 is 2%
    interval: tuple[float, float]  # of `relative`, with coverage 1 - alpha
    incremental: float  # the conversions, or the revenue, attributable to the optimized pages
    alpha: float

    @property
    def is_significant(self) -> bool:
        return not self.interval[0] <= 0 <= self.interval[1]


def measure_lift(
    periods: pd.DataFrame,
    *,
    visitors: pd.DataFrame | None = None,
    objective: Objective = "conversions",
    alpha: float = 0.10,
) -> HoldoutLift | None:
    """Estimate the lift, stratified by period, with an anytime-valid confidence sequence.

    Args:
        periods: One row per period with a constant holdout share. The columns are visits and
            conversions, which exclude the holdout, and holdout_visits and holdout_conversions.
        visitors: The same columns, summed by visitor or by a hash of the visitor's id. Without
            it, every visit must be from a different visitor.
        objective: With "revenue", the lift is of revenue per visit. That requires `visitors`, and
            the columns revenue and holdout_revenue in both frames.
        alpha: The probability that the interval ever excludes the true lift.

    Returns:
        None if either arm has fewer than 10 conversions in the periods with visits in both.

    Raises:
        DataError: `alpha` is outside (0, 1), a column is absent, or a count is invalid.
    """
    if not 0 < alpha < 1:
        raise DataError(f"alpha must be between 0 and 1, got {alpha}.")
    if objective not in get_args(Objective):
        raise DataError(f"objective must be 'conversions' or 'revenue', got {objective!r}.")
    if objective == "revenue" and visitors is None:
        raise DataError("objective='revenue' requires visitors.")
    visits, conversions, outcomes = _read_arms("periods", periods, objective)
    is_used = (visits > 0).all(axis=1) & ((objective != "revenue") | outcomes.any(axis=1))
    visits, conversions, outcomes = visits[is_used], conversions[is_used], outcomes[is_used]
    if conversions.sum(axis=0).min() < MIN_CONVERSIONS or not outcomes.any(axis=0).all():
        return None

    variance = _compute_independent_variance(visits, conversions)
    if visitors is not None:
        visitor_visits, visitor_conversions, visitor_outcomes = _read_arms(
            "visitors", visitors, objective
        )
        if visitor_outcomes.any(axis=0).all():
            # Revenue may have been recorded in only some of the visitors' periods.
            if objective == "conversions":
                baseline = _compute_pooled_variance(visitor_visits, visitor_conversions)
            else:
                baseline = _compute_pooled_variance(visits, conversions)
            variance *= max(
                _compute_clustered_variance(visitor_visits, visitor_outcomes) / baseline, 1
            )
    # Robbins's normal mixture boundary.
    inflation = 1 + MIXTURE_SCALE**2 / variance
    margin = math.sqrt(variance * inflation / (inflation - 1) * math.log(inflation / alpha**2))
    ratio = float(np.divide(*_sum_weighted_arms(visits, outcomes)))
    interval = ratio * math.exp(-margin) - 1, ratio * math.exp(margin) - 1
    return HoldoutLift(ratio - 1, interval, float(outcomes[:, 0].sum()) * (1 - 1 / ratio), alpha)


def _sum_weighted_arms(visits: Floats, outcomes: Floats) -> Floats:
    """Return the numerator and the denominator of the Mantel-Haenszel ratio."""
    return np.asarray((outcomes * visits[:, ::-1] / visits.sum(axis=1, keepdims=True)).sum(axis=0))


def _compute_independent_variance(visits: Floats, conversions: Floats) -> float:
    """Return the Greenland-Robins variance of the log ratio of conversion rates."""
    total_visits = visits.sum(axis=1)
    terms = visits.prod(axis=1) * conversions.sum(axis=1) - conversions.prod(axis=1) * total_visits
    scale = _sum_weighted_arms(visits, conversions).prod()
    return max(float((terms / total_visits**2).sum() / scale), 1e-12)


def _compute_pooled_variance(visits: Floats, conversions: Floats) -> float:
    return _compute_independent_variance(visits.sum(axis=0)[None], conversions.sum(axis=0)[None])


def _compute_clustered_variance(visits: Floats, outcomes: Floats) -> float:
    """Return the delta-method variance of the log ratio, with each row as one observation.

    A visitor is always in the same arm, so their visits are not independent.
    """
    return float(((outcomes / outcomes.sum(axis=0) - visits / visits.sum(axis=0)) ** 2).sum())


def _read_arms(name: str, frame: pd.DataFrame, objective: str) -> tuple[Floats, Floats, Floats]:
    """Return the visits, conversions and `objective`, each (rows, 2) with the holdout second."""
    columns = [*COUNT_COLUMNS, objective, f"holdout_{objective}"]
    if missing := [column for column in dict.fromkeys(columns) if column not in frame]:
        raise DataError(f"{name} lacks the columns {format_list(missing, keep_order=True)}.")
    counts = frame[columns].to_numpy(dtype=float, na_value=np.nan)
    visits, conversions, outcomes = counts[:, [0, 2]], counts[:, [1, 3]], counts[:, 4:]
    is_valid = ((conversions >= 0) & (conversions <= visits)).all(axis=1)
    if not is_valid.all():
        row = zip(COUNT_COLUMNS, counts[~is_valid][0], strict=False)
        values = ", ".join(f"{column}={value:.15g}" for column, value in row)
        raise DataError(f"{name} needs 0 <= conversions <= visits in each arm, got {values}.")
    if (is_invalid := ~(np.isfinite(outcomes) & (outcomes >= 0))).any():
        raise DataError(f"{name} needs a finite revenue >= 0, got {outcomes[is_invalid][0]}.")
    return visits, conversions, outcomes
