import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    read_content,
)


@pytest.mark.parametrize(
    ("header", "cells", "first_day", "day_count"),
    [
        ("Start date,End date", "2026-02-02,2026-02-05", "2026-02-02", 4),
        ("date_start,date_stop", "2026-02-02,2026-02-02", "2026-02-02", 1),
        ("Week", "2026-02-02", "2026-02-02", 7),
        ("Week ending", "2026-02-08", "2026-02-02", 7),
        ("Month", "February 2026", "2026-02-01", 28),
        ("Period", "2026-02-02 - 2026-02-15", "2026-02-02", 14),
        ("Day,Ends", "2026-02-02,2026-06-30", "2026-02-02", 1),
    ],
)
def test_spend_is_spread_over_period(header, cells, first_day, day_count):
    content = f"{header},location_id,cost\n{cells},s1,280"
    frame = read_content(
        "spend", content, columns={"date": header.split(",")[0]}, channel="tv"
    ).frame
    assert list(frame["date"]) == list(pd.date_range(first_day, periods=day_count))
    assert set(frame["cost"]) == {280 / day_count}
    assert set(frame["channel"]) == {"tv"}


def test_weekly_spend_dates_require_period():
    content = "date,location_id,channel,cost\n"
    content += "".join(f"2026-02-{day:02},s1,tv,70\n" for day in (2, 9, 16))
    with pytest.raises(DataError, match=r"--period week .*--period day"):
        read_content("spend", content)
    assert read_content("spend", content, period="week").frame["cost"].tolist() == [10] * 21
    assert read_content("spend", content, period="day").frame["cost"].tolist() == [70] * 3


def test_overlapping_periods_raise():
    content = "from,to,location_id,cost\n2026-02-02,2026-02-08,s1,7\n2026-02-08,2026-02-09,s1,2"
    with pytest.raises(DataError, match=r"'tv' in 's1'.*2026-02-08"):
        read_content("spend", content, columns={"date": "from"}, channel="tv")


def test_orders_are_never_spread():
    content = "from,to,location_id,orders\n2026-02-02,2026-02-{},s1,70"
    frame = read_content("daily-orders", content.format("08"), columns={"date": "from"}).frame
    assert frame.to_numpy().tolist() == [[pd.Timestamp("2026-02-02"), "s1", 70]]
    with pytest.raises(DataError, match=r"2026-02-02 cover 27 days"):
        read_content("daily-orders", content.format("28"), columns={"date": "from"})
