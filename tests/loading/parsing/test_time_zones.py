import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from tests.loading.support import (
    format_times,
    read_content,
    read_orders,
    to_list,
)

CHICAGO = "America/Chicago"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Paid (UTC)", "2026-07-10 01:15"),
        ("created_at_utc", "2026-07-10 01:15"),
        ("Time (GMT+2)", "2026-07-09 23:15"),
        ("Time (UTC-03:30)", "2026-07-10 04:45"),
        ("Date (Asia/Tokyo)", "2026-07-09 16:15"),
        ("Order time (PST)", "2026-07-10 08:15"),
        ("Placed (Eastern Time)", "2026-07-10 05:15"),
        ("Created (local)", "2026-07-10 06:15"),
    ],
)
def test_header_zone_applies(header, expected):
    options = {"columns": {"ordered_at": header}}
    rows = read_orders(CHICAGO, options, **{header: ["2026-07-10 01:15"]})
    assert format_times(rows.frame["ordered_at"]) == [expected]


def test_header_zone_does_not_shift_date_only_cells():
    options = {"columns": {"ordered_at": "Date (UTC)"}}
    rows = read_orders(CHICAGO, options, **{"Date (UTC)": ["2026-07-10"]})
    assert format_times(rows.frame["ordered_at"]) == ["2026-07-10 05:00"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Jan 9, 2026 2:10:00 PM EST", "2026-01-09 19:10"),
        ("Jul 9, 2026 2:10:00 p.m. MDT", "2026-07-09 20:10"),
        ("9 July 2026 14:10:00 GMT+9", "2026-07-09 05:10"),
        ("Jul 9, 2026 18:10:00 PM", "2026-07-09 23:10"),
    ],
)
def test_marketplace_time_formats(cell, expected):
    assert format_times(read_orders(CHICAGO, ordered_at=[cell]).frame["ordered_at"]) == [expected]


def test_ambiguous_abbreviation_requires_timezone():
    cells = ["2026-07-09 14:00 IST"]
    with pytest.raises(DataError, match=r"IST' in row 2.*--timezone"):
        read_orders(CHICAGO, ordered_at=cells)
    rows = read_orders(CHICAGO, {"timezone": "Asia/Kolkata"}, ordered_at=cells)
    assert format_times(rows.frame["ordered_at"]) == ["2026-07-09 08:30"]


def test_zone_column_applies_per_row():
    zones = ["Pacific Time (US & Canada)", "Helsinki"]
    rows = read_orders(CHICAGO, ordered_at=["2026-01-09 12:00"] * 2, **{"Time Zone": zones})
    assert format_times(rows.frame["ordered_at"]) == ["2026-01-09 20:00", "2026-01-09 10:00"]


@given(
    st.lists(st.integers(0, 24 * 365), min_size=1, max_size=8),
    st.sampled_from(["UTC", CHICAGO, "Asia/Tokyo"]),
    st.sampled_from([CHICAGO, "Europe/London", "Asia/Tokyo"]),
)
def test_daily_timestamps_map_to_market_date(hours, file_zone, market_zone):
    timestamps = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta([*hours, 3], unit="h")
    file_times = timestamps.tz_convert(file_zone)
    lines = [f"{time.isoformat()},s{index},1" for index, time in enumerate(file_times)]
    rows = read_content(
        "daily-orders", "\n".join(["date,location_id,orders", *lines]), market_zone=market_zone
    )
    assert list(rows.frame["date"].dt.date) == list(timestamps.tz_convert(market_zone).date)


def test_timezone_option_sets_source_zone_only():
    content = "date,location_id,orders\n2026-05-02 03:00,s1,1"
    rows = read_content("daily-orders", content, market_zone=CHICAGO, timezone="UTC")
    assert to_list(rows.frame["date"]) == [pd.Timestamp("2026-05-01")]
