import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from tests.loading.support import read_content

MONDAYS = ["2025-12-29", "2026-01-05", "2026-01-12"]
SUNDAYS = ["2026-01-04", "2026-01-11", "2026-01-18"]


def read_weeks(header, cells, **options):
    lines = [f"{header},location_id,orders", *(f"{cell},s1,70" for cell in cells)]
    return read_content("daily-orders", "\n".join(lines), **options)


@pytest.mark.parametrize(
    ("header", "cells", "period"),
    [
        *((header, MONDAYS, None) for header in ("date", "Week", "week_start", "W/C")),
        *((header, SUNDAYS, None) for header in ("Week ending", "weekEndDate", "W/E", "wk_end")),
        ("date", SUNDAYS, "week-ending"),
        ("Week", ["2026-W01", "2026W02", "2026-W3"], None),
        ("ISO week", ["202601", "202602", "202603"], "week-ending"),
        ("Period", map(" - ".join, zip(MONDAYS, SUNDAYS, strict=True)), None),
        ("Period", map(" to ".join, zip(MONDAYS, SUNDAYS, strict=True)), "week-ending"),
        ("End date,Start date", map(",".join, zip(SUNDAYS, MONDAYS, strict=True)), None),
        ("week_start,week_end", map(",".join, zip(MONDAYS, SUNDAYS, strict=True)), None),
    ],
)
def test_week_is_dated_by_its_first_day(header, cells, period):
    rows = read_weeks(header, cells, period=period)
    assert rows.period_days == 7
    assert rows.frame["date"].tolist() == list(pd.to_datetime(MONDAYS))
    assert rows.frame["orders"].tolist() == [70] * 3


@given(st.dates(pd.Timestamp("2000").date(), pd.Timestamp("2040").date()))
def test_first_and_last_days_give_the_same_rows(first_day):
    first_days = pd.date_range(first_day, periods=3, freq="7D")
    expected = read_weeks("week starting", first_days.date).frame
    assert expected["date"].tolist() == list(first_days)
    assert read_weeks("week ending", (first_days + pd.Timedelta(days=6)).date).frame.equals(
        expected
    )


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("date", SUNDAYS, "each a Sunday. Add --period week .*--period week-ending"),
        ("Week", SUNDAYS[:1], "--period week-ending"),
        ("week_start", [*MONDAYS, "2026-01-20"], "Monday 2025-12-29 and on Tuesday 2026-01-20"),
        ("Week", ["2025-W52", "2025-W53"], "'2025-W53' in row 3, which is not an ISO"),
        ("date", ["2026-01-01", "2026-02-01", "2026-03-01"], "whole months apart"),
        ("Day,Week", ["2026-01-05,2"], "No column is named date"),
    ],
)
def test_ambiguous_or_invalid_weeks_raise(header, cells, message):
    with pytest.raises(DataError, match=message):
        read_weeks(header, cells)
