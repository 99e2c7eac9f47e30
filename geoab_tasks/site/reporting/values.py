"""The decision on each value, with its full text and the days that it still needs."""

import datetime as dt

import numpy as np
import pandas as pd

from geoab_tasks.site.bandit.effects import EFFECT_COLUMNS
from geoab_tasks.site.bandit.layout import compute_value_id
from geoab_tasks.site.reporting.result import SiteResult

RECENT_DAYS = 7
_CLUSTER_COLUMNS = ["cluster_id", *EFFECT_COLUMNS, "is_best"]


def describe_values(result: SiteResult) -> pd.DataFrame:
    """Return `Findings.decisions` with full_value, days_needed and clusters, a list of dicts."""
    decisions, full_values = result.findings.decisions, index_full_values(result)
    by_cluster = result.findings.values[_CLUSTER_COLUMNS]
    records = by_cluster.astype(object).where(by_cluster.notna(), None).to_dict("records")
    keys = list(zip(decisions["slot"], decisions["value"], strict=True))
    daily_visits = compute_daily_visits(result.days, result.snapshot.counted_until.date())
    return decisions.assign(
        full_value=[full_values.get(key, key[1]) for key in keys],
        days_needed=decisions["visits_needed"] / (daily_visits if result.is_adapting else np.nan),
        # `Findings.values` repeats the rows of `decisions` for each cluster.
        clusters=[records[index :: len(keys)] for index in range(len(keys))],
    )


def index_full_values(result: SiteResult) -> dict[tuple[str, str], str]:
    """Return the layout's values by slot and value id."""
    slots = result.layout.slots if result.layout else ()
    return {(slot.name, compute_value_id(value)): value for slot in slots for value in slot.values}


def compute_daily_visits(days: pd.DataFrame, today: dt.date) -> float:
    """Return the mean adapted visits of the last RECENT_DAYS whole days, or NaN without any."""
    if days.empty:
        return np.nan
    # `today` is in UTC, and may precede the local date. The site's first day is partial.
    dates = pd.to_datetime(days["date"])
    end = max(pd.Timestamp(today), dates.max())
    start = max(end - dt.timedelta(RECENT_DAYS), dates.min() + dt.timedelta(1))
    visits = days.loc[dates.between(start, end, inclusive="left"), "visits"].sum()
    return float(visits / (end - start).days) if visits else np.nan
