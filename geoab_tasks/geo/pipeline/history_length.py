"""Measures the history that a design can use. Unlike the checks, it is quick to import."""

import datetime as dt

import numpy as np
import pandas as pd

from geoab_tasks.config.validation import Validation
from geoab_tasks.geo.data.periods import count_rows
from geoab_tasks.geo.data.soft_launch import count_soft_launch_days
from geoab_tasks.geo.data.timeline import HISTORY_WEEKS, MIN_HISTORY_ROWS


def get_min_history_rows(period_days: int, limits: Validation) -> tuple[int, str]:
    """Return the number of dates with orders that a design needs, and the source of that limit."""
    min_rows = count_rows(limits.min_history_days, period_days)
    if period_days > 1 and min_rows < MIN_HISTORY_ROWS[period_days]:
        return MIN_HISTORY_ROWS[period_days], "the minimum for weekly rows"
    return min_rows, "validation.min_history_days"


def get_first_modelled_date(daily: pd.DataFrame, period_days: int) -> pd.Timestamp:
    return daily["date"].max() - pd.Timedelta(days=7 * HISTORY_WEEKS - period_days)


def drop_soft_launch(
    daily: pd.DataFrame, period_days: int
) -> tuple[pd.DataFrame, tuple[dt.date, dt.date] | None]:
    """Return the rows after a soft launch, and its first and last day if in the modelled weeks."""
    is_modelled = daily["date"] >= get_first_modelled_date(daily, period_days)
    modelled_launch = _find_soft_launch(daily[is_modelled], period_days)
    # One before the modelled weeks is not reported, but its empty days are no holidays either.
    if soft_launch := modelled_launch or _find_soft_launch(daily, period_days):
        daily = daily[daily["date"] > pd.Timestamp(soft_launch[1])]
    return daily, modelled_launch


def _find_soft_launch(daily: pd.DataFrame, period_days: int) -> tuple[dt.date, dt.date] | None:
    orders = daily.groupby(["date", "location_id"])["orders"].sum().unstack(fill_value=0)
    offset_days = np.asarray((orders.index - orders.index[0]).days)
    day_count = count_soft_launch_days(offset_days, orders.to_numpy(float), period_days)
    first_day = orders.index[0].date()
    return (first_day, first_day + dt.timedelta(days=day_count - 1)) if day_count else None
