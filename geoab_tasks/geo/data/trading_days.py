"""Distinguishes days on which a market is closed or has low demand from unloaded days."""

import numpy as np
import pandas as pd

BASELINE_WEEKS = 4
_WEEKLY_PATTERN_WEEKS = 13
_MAX_OPEN_SHARE = 0.25  # of its weeks: a closed weekday may still open before Christmas
_LOW_DEMAND_RATIO = 0.8
_CLOSING_DAY_RATIO = 0.25
_MIN_OPEN_LOCATION_SHARE = 0.8
# Widespread holidays, used only where the history does not show the same day a year earlier.
_FIXED_HOLIDAYS = {(1, 1), (1, 6), (5, 1), (11, 1), (12, 24), (12, 25), (12, 26), (12, 31)}
_EASTER_OFFSET_DAYS = {-2, 0, 1, 39, 49, 50, 60}  # Good Friday to Corpus Christi


def drop_closed_days(absent_days: pd.DatetimeIndex, totals: pd.Series) -> pd.DatetimeIndex:
    """Return the `absent_days` that neither a weekly closing day nor a holiday explains.

    `totals` holds the market's orders by date, for the dates that have any.
    """
    closed_weekdays = _find_closed_weekdays(totals)

    def is_closed(day: pd.Timestamp) -> bool:
        if day.day_of_week in closed_weekdays:
            return True
        same_holiday, *others = _list_last_year_days(day)
        known_days = [
            earlier
            for earlier in (same_holiday, *others)
            if earlier >= totals.index[0] and earlier.day_of_week not in closed_weekdays
        ]
        if any(earlier not in totals.index for earlier in known_days):
            return True
        return same_holiday not in known_days and _is_common_holiday(day)

    return absent_days[np.array([not is_closed(day) for day in absent_days], dtype=bool)]


def estimate_last_day_orders(daily: pd.DataFrame) -> float:
    """The orders that the last date of `daily` (date, location_id, orders) has if complete."""
    totals = daily.groupby("date")["orders"].sum()
    last_day = totals.index[-1]
    baseline = _compute_baseline(totals, last_day)
    estimates = [baseline]
    last_year_days = _list_last_year_days(last_day)
    for earlier in last_year_days:
        earlier_baseline = _compute_baseline(totals, earlier)
        if totals.get(earlier, 0.0) < _LOW_DEMAND_RATIO * earlier_baseline:
            estimates.append(baseline * totals.get(earlier, 0.0) / earlier_baseline)
    # Last year shows nothing if it is not in the history, or if the date fell on a closing day.
    is_comparable = _compute_baseline(totals, last_year_days[0]) > _CLOSING_DAY_RATIO * baseline
    if _is_common_holiday(last_day) and not is_comparable:
        return 0.0
    return min(*estimates, _estimate_closing_day_orders(daily, totals, baseline))


def estimate_last_week_orders(totals: pd.Series) -> float:
    """The orders that the last of the weekly `totals` has if complete."""
    last_week = totals.index[-1]
    baseline = _compute_baseline(totals, last_week)
    # A holiday can be in either week that overlaps the same dates of last year.
    last_year_weeks = [last_week - pd.Timedelta(weeks=count) for count in (52, 53)]
    ratios = [
        totals[earlier] / earlier_baseline
        for earlier in last_year_weeks
        if (earlier_baseline := _compute_baseline(totals, earlier)) > 0 and earlier in totals.index
    ]
    # The week after a seasonal peak returns to the level before it.
    estimate = min(
        baseline * min([1.0, *ratios]), totals.iloc[-_WEEKLY_PATTERN_WEEKS - 1 : -1].median()
    )
    holiday_count = sum(map(_is_common_holiday, pd.date_range(last_week, periods=7)))
    return float(min(estimate, baseline * (1 - holiday_count / 7)))


def _estimate_closing_day_orders(daily: pd.DataFrame, totals: pd.Series, baseline: float) -> float:
    """The weekly closing day's orders if only its locations trade on the last day; else inf."""
    last_day = totals.index[-1]
    recent = totals[totals.index >= last_day - pd.Timedelta(weeks=BASELINE_WEEKS)].iloc[:-1]
    by_weekday = recent.groupby(recent.index.day_of_week).median()
    if by_weekday.empty or by_weekday.min() > _CLOSING_DAY_RATIO * baseline:
        return np.inf
    closing_days = recent.index[recent.index.day_of_week == by_weekday.idxmin()]
    trading = daily[daily["orders"] > 0]
    open_day_counts = trading.loc[trading["date"].isin(closing_days), "location_id"].value_counts()
    open_ids = open_day_counts.index[open_day_counts > len(closing_days) / 2]
    last_rows = trading[trading["date"] == last_day]
    open_orders = last_rows.loc[last_rows["location_id"].isin(open_ids), "orders"].sum()
    # If nearly all locations open on the low weekday, a partial load would look the same.
    is_subset = (
        len(open_ids) < trading.loc[trading["date"].isin(recent.index), "location_id"].nunique() / 2
    )
    is_match = is_subset and open_orders >= _MIN_OPEN_LOCATION_SHARE * totals.iloc[-1]
    return float(by_weekday.min()) if is_match else np.inf


def _compute_baseline(totals: pd.Series, day: pd.Timestamp) -> float:
    """The median of the same weekday over the preceding weeks; 0 if none of them has orders."""
    same_weekdays = day - pd.to_timedelta(7 * np.arange(1, BASELINE_WEEKS + 1), unit="D")
    earlier = totals.reindex(same_weekdays).dropna()
    return float(earlier.median()) if len(earlier) else 0.0


def _find_closed_weekdays(totals: pd.Series) -> set[int]:
    """Weekdays that mostly lack orders, overall or recently. Whole missing weeks do not count."""
    dates = pd.DatetimeIndex(totals.index)
    closed_weekdays: set[int] = set()
    for days in dates, dates[dates > dates[-1] - pd.Timedelta(weeks=_WEEKLY_PATTERN_WEEKS)]:
        day_counts = np.bincount(days.day_of_week, minlength=7)
        if day_counts.max() >= BASELINE_WEEKS:
            is_closed = day_counts <= _MAX_OPEN_SHARE * day_counts.max()
            closed_weekdays.update(np.flatnonzero(is_closed).tolist())
    return closed_weekdays


def _list_last_year_days(day: pd.Timestamp) -> list[pd.Timestamp]:
    """The counterparts of `day` a year earlier. The first is that of a common holiday on `day`."""
    days = [day - pd.DateOffset(years=1), day - pd.Timedelta(weeks=52)]
    offset = day - _get_easter(day.year)
    if offset.days in _EASTER_OFFSET_DAYS:
        days.insert(0, _get_easter(day.year - 1) + offset)
    return days


def _is_common_holiday(day: pd.Timestamp) -> bool:
    easter_offset_days = (day - _get_easter(day.year)).days
    return (day.month, day.day) in _FIXED_HOLIDAYS or easter_offset_days in _EASTER_OFFSET_DAYS


def _get_easter(year: int) -> pd.Timestamp:
    return pd.Timestamp(year, 1, 1) + pd.offsets.Easter()
