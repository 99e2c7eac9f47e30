"""Parses rows that cover several days. Spend is spread evenly over the days; orders are not."""

import calendar
import re

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_count
from geoab_tasks.loading.headers import has_only_words, has_word, split_words
from geoab_tasks.loading.options import Period
from geoab_tasks.loading.parsing.cells import as_text, describe_cell, is_text, map_distinct
from geoab_tasks.loading.parsing.dates import DateParser
from geoab_tasks.loading.parsing.weeks import (
    WEEK_DAYS,
    StoredPeriod,
    expand_week_header,
    parse_iso_weeks,
)

PERIOD_END_COLUMN = "period_end"
_START_WORDS = r"start(s|ing)?|begin(s|ning)?|from|since|first|commencing"
_END_WORDS = r"end(s|ing|ed)?|to|stop|until|through|last"
_PERIOD_WORDS = r"date|day|period|reporting|report|week|month|range|of"
_CALENDAR_WORDS = r"iso(year)?|year|fiscal|calendar"
_RANGE_SEPARATOR = r" [-–] | to |–"
_MAX_PERIOD_DAYS = 366
_MIN_DATES_FOR_SPACING = 3


def is_period_end_header(header: str, date_header: str | None = None) -> bool:
    """Return whether `header` names the end of the period that `date_header` starts.

    `Reporting ends` matches `Reporting starts`, but a campaign's `Ends` does not match `Day`.
    Without `date_header`, any header that can name an end matches.
    """
    if not (
        has_word(header, _END_WORDS) and has_only_words(header, f"{_END_WORDS}|{_PERIOD_WORDS}")
    ):
        return False
    if date_header is None:
        return True
    subject = {word for word in split_words(header) if not re.fullmatch(_END_WORDS, word)}
    date_subject = {
        word for word in split_words(date_header) if not re.fullmatch(_START_WORDS, word)
    }
    return subject == date_subject or (
        date_subject == {"date"} and bool(subject & {"period", "week"})
    )


def find_period_column(header: list[str]) -> int | None:
    """Return the index of the column that dates a file's weeks, or None if that is ambiguous."""
    words = f"{_START_WORDS}|{_END_WORDS}|{_PERIOD_WORDS}|{_CALENDAR_WORDS}|"
    names = {
        index: name
        for index, name in enumerate(map(expand_week_header, header))
        if name and (has_only_words(name, words) or has_word(name, "date|day"))
    }
    for index, name in names.items():
        others = [header[other] for other in names if other != index]
        if len(others) == 1 and not has_word(name, _END_WORDS):
            if is_period_end_header(others[0], header[index]):
                return index
        elif not others and has_word(name, "week|period|range"):
            return index
    return None


def find_title_period(title_lines: list[str]) -> str | None:
    """Return a report's date range, such as `March 1, 2026 - March 31, 2026`."""
    day = r"(?:[A-Za-z]+ \d\d?,|\d\d? [A-Za-z]+) \d{4}"
    match = re.search(rf"{day}(?:{_RANGE_SEPARATOR}){day}", "\n".join(title_lines))
    return match[0] if match else None


def parse_periods(
    column: pd.Series,
    end_column: pd.Series | None,
    period: Period | None,
    date_parser: DateParser,
    is_spend: bool,
    stored: StoredPeriod | None,
) -> tuple[pd.Series, pd.Series]:
    """Return each row's first and last date, both inclusive.

    Raises DataError if a range is invalid, or if `period` is None and the dates are whole weeks or
    months apart with an ambiguous meaning. `stored` can resolve that for daily orders.
    """
    if (mondays := parse_iso_weeks(column)) is not None:
        return mondays, mondays + pd.Timedelta(days=WEEK_DAYS - 1)
    if is_text(column) and column.head(100).str.contains(_RANGE_SEPARATOR).any():
        bounds = column.str.split(_RANGE_SEPARATOR, n=1, regex=True)
        column, end_column = (bounds.str[index].astype("str").str.strip() for index in (0, -1))
    is_monthly = period == "month" or has_word(column.name, "month")
    starts = date_parser.parse_dates(
        map_distinct(as_text(column), _add_day_of_month) if is_monthly else column
    )
    if end_column is not None and period in (None, "week-ending"):
        ends = date_parser.parse_dates(end_column).fillna(starts)
        # An end date that several start dates share belongs to a campaign, not to a row.
        if has_word(column.name, _START_WORDS) or starts.groupby(ends).nunique().max() == 1:
            day_counts = (ends - starts).dt.days + 1
            if (is_invalid := ~day_counts.between(1, _MAX_PERIOD_DAYS)).any():
                raise DataError(
                    f"{describe_cell(end_column, is_invalid)}, which is not within "
                    f"{_MAX_PERIOD_DAYS} days after the row's start. If each row is one day, add "
                    "--period day"
                )
            return starts, ends
    if period is None:
        period = _infer_period(starts, column.name, is_spend, stored)
    if period == "month":
        first_days = starts.dt.to_period("M").dt.start_time.astype(starts.dtype)
        return first_days, first_days + pd.offsets.MonthEnd()
    if period == "week-ending":
        return starts - pd.Timedelta(days=6), starts
    return starts, starts + pd.Timedelta(days=6 if period == "week" else 0)


def _add_day_of_month(month: str) -> str:
    if match := re.fullmatch(r"(\d{4})[-/]?(\d\d)", month):
        return f"{match[1]}-{match[2]}-01"
    return f"1 {month}" if re.fullmatch(r"[A-Za-z]+[ -]\d{4}", month) else month


def _infer_period(
    dates: pd.Series, header: str, is_spend: bool, stored: StoredPeriod | None
) -> Period:
    distinct_dates = pd.DatetimeIndex(dates.unique())
    is_weekly = distinct_dates.day_of_week.nunique() == 1
    is_monthly = distinct_dates.is_month_start.all() or distinct_dates.is_month_end.all()
    has_spacing = len(distinct_dates) >= _MIN_DATES_FOR_SPACING
    words, weekday = expand_week_header(header), distinct_dates[0].day_of_week
    stored_weekday = stored.first_day.weekday() if stored and stored.day_count > 1 else None
    is_last_day = (weekday + 1) % WEEK_DAYS == stored_weekday
    if is_week_header := has_word(words, "week"):
        if has_word(words, _END_WORDS):
            return "week-ending"
        if (is_spend and not is_last_day) or has_word(words, _START_WORDS) or not is_weekly:
            return "week"
    elif has_word(header, "month"):
        return "month"
    if is_weekly and not is_spend:
        if stored_weekday is not None:
            return "week-ending" if is_last_day else "week"
        if weekday == calendar.MONDAY and (is_week_header or has_spacing):
            return "week"
    day_option = "or --period day if each row is one day"
    if is_weekly and (is_week_header or has_spacing):
        raise DataError(
            f"The dates in column {header!r} are whole weeks apart, each a "
            f"{distinct_dates[0]:%A}. Add --period week if a date begins its week, --period "
            f"week-ending if it ends it, {day_option}."
        )
    if is_monthly and has_spacing:
        remedy = "Add --period month," if is_spend else "Export by day or by week,"
        raise DataError(
            f"The dates in column {header!r} are whole months apart. {remedy} {day_option}."
        )
    return "day"


def spread_costs(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return one row of spend per day, without PERIOD_END_COLUMN. Overlaps raise DataError."""
    day_counts = ((frame[PERIOD_END_COLUMN] - frame["date"]).dt.days + 1).to_numpy()
    frame = frame.drop(columns=PERIOD_END_COLUMN)
    if (day_counts == 1).all():
        return frame
    daily = frame.assign(cost=frame["cost"] / day_counts).loc[frame.index.repeat(day_counts)]
    daily["date"] += pd.to_timedelta(daily.groupby(level=0).cumcount().to_numpy(), unit="D")
    if (is_overlap := daily.duplicated(["date", "location_id", "channel"])).any():
        row = daily[is_overlap].iloc[0]
        raise DataError(
            f"Two periods of {row['channel']!r} in {row['location_id']!r} both include "
            f"{row['date']:%Y-%m-%d}. Remove one, or export the report by day."
        )
    row_count = int((day_counts > 1).sum())
    notes.append(
        f"The cost of {format_count(row_count, 'row')} was spread evenly over each row's period."
    )
    return daily.reset_index(drop=True)
