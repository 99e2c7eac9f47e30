from contextlib import suppress
from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from tests.loading.support import (
    get_note,
    read_content,
    read_orders,
    to_list,
)


def format_timestamps(column):
    return to_list(column.dt.strftime("%Y-%m-%d %H:%M:%S"))


def parse_timestamps(*cells, market_zone="UTC", **options):
    return format_timestamps(
        read_orders(market_zone, options, ordered_at=cells).frame["ordered_at"]
    )


@pytest.mark.parametrize(
    "cell",
    [
        "2026-01-31T14:30:00",
        "2026-01-31 16:30+02:00",
        "2026-01-31 09:30:00 -0500",
        "2026-01-31 14:30:00.123456789 UTC",
        "2026/1/31 14:30",
        "31/01/2026 14:30",
        "1/31/2026 2:30 PM",
        "31.1.2026 14.30",
        "31 Jan 2026, 14:30",
        "Saturday, January 31st, 2026 2:30pm",
        "31-JAN-2026 14:30",
        "2026年1月31日 14:30",
        "20260131 14:30",
        "46053.6041666667",
        "1769869800",
        "1769869800000",
    ],
)
def test_formats_parse_to_same_timestamp(cell):
    assert parse_timestamps(cell) == ["2026-01-31 14:30:00"]


def test_twelve_hour_clock_and_date_only_cells():
    cells = ("1/31/2026 12:05 AM", "1/31/2026 12:05 PM", "2/1/2026")
    assert parse_timestamps(*cells) == [
        "2026-01-31 00:05:00",
        "2026-01-31 12:05:00",
        "2026-02-01 00:00:00",
    ]


def test_ambiguous_dates_require_date_order():
    with pytest.raises(DataError, match=r"'ordered_at'.*--date-order dmy \(2026-04-03 to"):
        parse_timestamps("03/04/2026", "05/04/2026")
    assert parse_timestamps("03/04/2026", date_order="mdy") == ["2026-03-04 00:00:00"]
    assert parse_timestamps("2026/04/03", date_order="mdy") == ["2026-04-03 00:00:00"]
    with pytest.raises(DataError, match="'31/01/2026' in row 2"):
        parse_timestamps("31/01/2026", date_order="mdy")


def test_inferred_date_order_applies_to_later_columns():
    rows = read_orders(ordered_at=["03/04/2026", "13/04/2026"], cancelled_at=["05/04/2026", "NULL"])
    assert format_timestamps(rows.frame["ordered_at"])[0] == "2026-04-03 00:00:00"
    assert format_timestamps(rows.frame["cancelled_at"]) == ["2026-04-05 00:00:00", None]


def test_two_digit_year_is_inferred_from_date_span():
    assert parse_timestamps("01-12-16", "31-12-16")[0] == "2016-12-01 00:00:00"
    assert parse_timestamps("16-12-01", "16-12-31")[0] == "2016-12-01 00:00:00"
    with pytest.raises(DataError, match=r"--date-order dmy .* or ymd"):
        parse_timestamps("14-12-16", "15-12-16")


@pytest.mark.parametrize(
    "cell",
    ["01/31/2026", "30/02/2026", "2026-01-31", "31/01/2026 25:00", "31/12/9999", "soon", "46053"],
)
def test_cell_in_other_format_raises(cell):
    with pytest.raises(DataError, match="in row 4"):
        parse_timestamps("30/01/2026", "29/01/2026", cell)


def test_naive_times_default_to_market_zone():
    cells = ["2026-07-01 12:00", "2026-07-01 12:00Z"]
    rows = read_orders("Europe/Helsinki", ordered_at=cells)
    assert format_timestamps(rows.frame["ordered_at"]) == [
        "2026-07-01 09:00:00",
        "2026-07-01 12:00:00",
    ]
    assert rows.notes == (get_note(rows, "'ordered_at'", "Europe/Helsinki"),)
    assert parse_timestamps(cells[0], market_zone="Europe/Helsinki", timezone="UTC") == [
        "2026-07-01 12:00:00"
    ]
    with pytest.raises(DataError, match="timezone 'Mars'"):
        parse_timestamps(*cells, timezone="Mars")


def test_dst_transition_times_are_resolved_and_counted():
    rows = read_orders("Europe/Helsinki", ordered_at=["2026-10-25 03:30", "2026-03-29 03:30"])
    assert format_timestamps(rows.frame["ordered_at"]) == [
        "2026-10-25 00:30:00",
        "2026-03-29 01:00:00",
    ]
    assert get_note(rows, "1 time in 'ordered_at'", "repeated") == rows.notes[1]
    assert get_note(rows, "1 time in 'ordered_at'", "skipped", "--timezone UTC") == rows.notes[2]


def test_nonexistent_midnight_keeps_its_date():
    [timestamp] = read_orders("America/Santiago", ordered_at=["2026-09-06"]).frame["ordered_at"]
    assert timestamp.tz_convert("America/Santiago").date() == date(2026, 9, 6)


@pytest.mark.parametrize(
    ("cell", "market_zone"),
    [
        ("2026-03-05 00:00:00", "America/Chicago"),
        ("2026-03-05T00:00:00Z", "America/Chicago"),
        ("2026-03-05T00:00:00+09:00", "Asia/Tokyo"),
        ("2026-03-04T15:00:00Z", "Asia/Tokyo"),
    ],
)
def test_midnight_timestamp_keeps_its_date(cell, market_zone):
    rows = read_content(
        "daily-orders", f"date,location_id,orders\n{cell},a,1", market_zone=market_zone
    )
    assert to_list(rows.frame["date"]) == [pd.Timestamp("2026-03-05")]


@given(
    st.lists(st.dates(date(2015, 1, 1), date(2030, 1, 1)), min_size=1, max_size=6),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%y", "%m/%d/%y", "%y.%m.%d", "%d %b %y"]),
)
def test_dates_round_trip_or_raise(days, date_format):
    cells = [day.strftime(date_format) for day in days]
    expected = [f"{day} 00:00:00" for day in days]
    order = "".join(filter(str.isalpha, date_format)).lower().replace("b", "m")
    assert parse_timestamps(*cells, date_order=order) == expected
    with suppress(DataError):
        assert parse_timestamps(*cells) == expected


def test_zero_date_is_null():
    rows = read_orders(cancelled_at=["0000-00-00 00:00:00", "2026-02-01 10:00:00"])
    assert rows.frame["cancelled_at"].isna().tolist() == [True, False]
