import datetime as dt

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.panel import build_panel

DAILY = pd.DataFrame(
    {
        "date": ["2024-01-03", "2024-01-01", "2024-01-01"],
        "location_id": [7, 7, 10],
        "orders": [3, 1, 2],
    }
)


@pytest.mark.parametrize(
    "dates",
    [
        DAILY.date,
        pd.to_datetime(DAILY.date),
        pd.to_datetime(DAILY.date).dt.tz_localize("Asia/Tokyo"),
        DAILY.date.map(dt.date.fromisoformat),
    ],
)
def test_a_missing_row_is_zero_and_a_missing_day_is_left_out(dates):
    panel = build_panel(DAILY.assign(date=dates), location_ids=["7", "10", "unseen"])
    assert list(panel.dates.day) == [1, 3]
    assert panel.location_ids == ("10", "7", "unseen")
    assert panel.values.tolist() == [[2, 1, 0], [0, 3, 0]]


@pytest.mark.parametrize(
    ("daily", "message"),
    [
        (DAILY[:0], "no rows"),
        (DAILY.assign(location_id=7), "^2 rows .* 7 on 2024-01-01"),
        (DAILY.assign(location_id=[7, None, 10]), "^1 rows .*location_id"),
        (DAILY.assign(orders=[1, None, 2]), "^1 rows .*orders.* 7 on 2024-01-01"),
        (DAILY.assign(orders=[1, -1, 2]), "^1 rows .*negative.* 7 on 2024-01-01"),
        (DAILY.assign(date=["03/01/2024", "2024-01-01", None]), "03/01/2024"),
    ],
)
def test_invalid_rows_are_rejected(daily, message):
    with pytest.raises(DataError, match=message):
        build_panel(daily)
