"""Recognizes weekly rows, and whether their dates begin or end the week."""

import datetime as dt
import re
from typing import NamedTuple

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.loading.headers import has_word, split_words
from geoab_tasks.loading.parsing.cells import as_text, describe_cell, map_distinct

WEEK_DAYS = 7
_ABBREVIATIONS = {"w_c": "week_commencing", "w_e": "week_ending"}
_ISO_WEEK_PATTERN = r"(\d{4})[- ]?[Ww](\d\d?)"
# Without the W, a header must say ISO: other week numbers, such as Google Analytics', differ.
_BARE_WEEK_PATTERN = r"(\d{4})[- /]?[Ww]?(\d\d?)"


class StoredPeriod(NamedTuple):
    """The period of one of a market's stored daily_orders, with which all others align."""

    first_day: dt.date
    day_count: int


def expand_week_header(header: str) -> str:
    """Spell out `W/E`, `wk` and `weekending`, so that `week` is a word of the header."""
    name = "_".join(split_words(header))
    name = re.sub(r"week(ly)?(?!day)|(?<![^_])wk", "_week_", _ABBREVIATIONS.get(name, name))
    return name.strip("_")


def parse_iso_weeks(column: pd.Series) -> pd.Series | None:
    """Return the Mondays of weeks such as 2026-W05, or None if `column` has other values."""
    is_iso = has_word(expand_week_header(column.name), "iso(year)?")
    pattern = _BARE_WEEK_PATTERN if is_iso else _ISO_WEEK_PATTERN
    if not as_text(column.head(100)).str.fullmatch(pattern).any():
        return None

    def parse_week(text: str) -> dt.date | None:
        match = re.fullmatch(pattern, text)
        try:
            return dt.date.fromisocalendar(int(match[1]), int(match[2]), 1) if match else None
        except ValueError:
            return None

    mondays = map_distinct(as_text(column), parse_week, "datetime64[us]")
    if mondays.isna().any():
        raise DataError(f"{describe_cell(column, mondays.isna())}, which is not an ISO 8601 week.")
    return mondays


def measure_period(
    starts: pd.Series, ends: pd.Series, stored: StoredPeriod | None, notes: list[str]
) -> int:
    """Return the days that each row of daily orders covers: 1 or 7.

    Raises DataError for another period, or if the rows differ from each other or from `stored` in
    their period or in the first day of their weeks.
    """
    day_counts = (ends - starts).dt.days + 1
    period_days = 1 if (day_counts == 1).all() else WEEK_DAYS
    if (is_other := day_counts != period_days).any():
        raise DataError(
            f"The rows of {starts[is_other].iloc[0]:%Y-%m-%d} cover "
            f"{day_counts[is_other].iloc[0]} days, and not all rows cover one day or one week. "
            "Orders are never spread over days: export them by day, or by whole weeks."
        )
    if stored and stored.day_count != period_days:
        kinds = ("weekly", "daily") if period_days > 1 else ("daily", "weekly")
        raise DataError(
            f"The file has {kinds[0]} rows, but the market has {kinds[1]} rows, and cannot have "
            "both. If the file was misread, set --period. Otherwise add --replace to delete the "
            "stored rows, or load the file into another market."
        )
    if period_days == 1:
        return period_days
    first_day = starts.min()
    if (is_misaligned := starts.dt.day_of_week != first_day.day_of_week).any():
        raise DataError(
            f"The file's weeks would begin both on {first_day:%A %Y-%m-%d} and on "
            f"{starts[is_misaligned].min():%A %Y-%m-%d}. All must begin on one weekday. If each "
            "row is one day, add --period day"
        )
    if stored and stored.first_day.weekday() != first_day.day_of_week:
        raise DataError(
            f"The file's weeks begin on a {first_day:%A}, but the market's stored weeks begin on a "
            f"{stored.first_day:%A}. Check whether --period should be week or week-ending, or add "
            "--replace to delete the stored rows."
        )
    notes.append(
        f"Each row covers a week from {first_day:%A} to {ends.min():%A}, and was loaded whole on "
        "the week's first day."
    )
    return period_days
