"""The period of a table's rows: a day, or a week that is dated by its first day."""

import datetime as dt
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.arrays import Floats, Mask, list_runs

MIN_WEEKLY_GAPS = 4  # consecutive gaps of 7 days; sparse daily rows can have fewer by chance
MIN_WEEKLY_LOCATION_ROWS = 8
MIN_WEEKLY_LOCATION_SHARE = 0.05  # of the market; smaller locations may open on one weekday only
_REMEDY = "Provide one row per location and day, or one per location and week, throughout."


def infer_period_days(dates: Iterable[Any], totals: Floats | None = None) -> int:
    """Return 7 if all `dates` are on one weekday, else 1. Duplicates and blanks are ignored.

    Raises DataError if the period is longer than a week, or daily and weekly rows are mixed.
    A mix is detected only with `totals`, one per date: a soft launch can have weekly dates too.
    """
    all_days = pd.DatetimeIndex(pd.Index(dates)).normalize()
    day_totals = pd.Series(1.0 if totals is None else totals, all_days).groupby(level=0).sum()
    days = pd.DatetimeIndex(day_totals.index)
    gaps = np.asarray((days[1:] - days[:-1]).days)
    if not len(gaps):
        return 1
    if len(gaps) > 1 and gaps.min() > 7:
        gap = int(np.median(gaps))
        name = "monthly" if 28 <= gap <= 31 else "fortnightly" if gap == 14 else f"{gap} days apart"
        raise DataError(
            f"The rows are {name}, as {days[-2]:%Y-%m-%d} and {days[-1]:%Y-%m-%d} are. A geo test "
            f"needs daily or weekly rows. {_REMEDY}"
        )
    if not (gaps % 7).any():
        return 7
    is_weekly = gaps == 7
    if (gaps == 1).any():
        if totals is None:
            return 1
        is_weekly &= day_totals.iloc[:-1] >= day_totals.iloc[:-1][gaps == 1].median() / 2
    weekly_run = max(list_runs(np.asarray(is_weekly)), key=len, default=range(0))
    if len(weekly_run) < MIN_WEEKLY_GAPS:
        return 1
    first, last = days[weekly_run.start], days[weekly_run.stop]
    other_days = days[days.day_of_week != first.day_of_week]
    nearest = other_days[np.abs(other_days - last).argmin()]
    problem = "mix days and weeks" if (gaps == 1).sum() > 7 else "are weekly, on several weekdays"
    raise DataError(
        f"The rows {problem}: from {first:%Y-%m-%d} to {last:%Y-%m-%d} there is one date a week, "
        f"a {first:%A}, but {nearest:%Y-%m-%d} is a {nearest:%A}. {_REMEDY}"
    )


def reject_weekly_locations(
    dates: pd.DatetimeIndex, location_ids: pd.Index, has_row: Mask, values: Floats
) -> None:
    """Raise DataError if, among daily rows, a material part of the market has weekly ones.

    `has_row` and `values` are (dates, locations).
    """
    row_counts = np.array([has_row[dates.day_of_week == day].sum(axis=0) for day in range(7)])
    is_weekly = (row_counts > 0).sum(axis=0) == 1
    is_weekly &= row_counts.sum(axis=0) >= MIN_WEEKLY_LOCATION_ROWS
    volumes = np.abs(values).sum(axis=0)
    if volumes @ is_weekly > MIN_WEEKLY_LOCATION_SHARE * volumes.sum():
        raise DataError(
            f"The rows mix days and weeks: {format_list(location_ids[is_weekly])} have rows on one "
            f"weekday only, and other locations have rows on other days. {_REMEDY} If they trade "
            "on one day a week, add rows of 0 for their other days."
        )


def get_period_name(period_days: int) -> str:
    return "week" if period_days == 7 else "day"


def count_rows(day_count: int, period_days: int) -> int:
    """The number of rows that cover `day_count` days."""
    return -(-day_count // period_days)


def mask_rows_containing(
    row_dates: pd.DatetimeIndex, period_days: int, days: Iterable[dt.date]
) -> Mask:
    """For each of `row_dates`, whether its period contains one of `days`."""
    sorted_days = pd.DatetimeIndex(list(days)).sort_values()
    stops = row_dates + pd.Timedelta(days=period_days)
    return np.asarray(sorted_days.searchsorted(stops) > sorted_days.searchsorted(row_dates))


def require_whole_periods(day_count: int, name: str, period_days: int) -> None:
    """Raise DataError unless `day_count`, the parameter `name`, is a whole number of rows."""
    if remainder := day_count % period_days:
        shorter = day_count - remainder
        choices = " or ".join(str(days) for days in (shorter, shorter + period_days) if days)
        raise DataError(
            f"The rows are weekly, so {name}={day_count} must be whole weeks. Use {choices}."
        )


def require_period_start(day: dt.date, name: str, row_date: dt.date, period_days: int) -> None:
    """Raise DataError unless `day`, the parameter `name`, is a row's first day, like `row_date`."""
    _require_weekday(day, name, row_date, period_days, "first")


def require_period_end(day: dt.date, name: str, row_date: dt.date, period_days: int) -> None:
    """Raise DataError unless `day`, the parameter `name`, is a row's last day."""
    _require_weekday(day, name, row_date - dt.timedelta(days=1), period_days, "last")


def _require_weekday(
    day: dt.date, name: str, valid_day: dt.date, period_days: int, position: str
) -> None:
    if offset_days := (day - valid_day).days % period_days:
        earlier = day - dt.timedelta(days=offset_days)
        raise DataError(
            f"The rows are weekly, so {name}={day} must be a week's {position} day, a "
            f"{earlier:%A}. Use {earlier} or {earlier + dt.timedelta(weeks=1)}."
        )
