import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    get_note,
    read_content,
    read_orders,
    to_list,
)


def test_incomplete_rows_are_dropped_up_to_limit():
    rows = read_orders(ordered_at=["2026-01-31"] * 396 + ["", "n/a"] * 2)
    assert (len(rows.frame), rows.refused) == (396, 4)
    assert get_note(rows, "4 rows (398, 399, 400, 401)", "ordered_at")
    with pytest.raises(DataError, match=r"1%.* 6 rows \(96, .* 1 more\).* ordered_at"):
        read_orders(ordered_at=["2026-01-31"] * 94 + [""] * 6)
    with pytest.raises(DataError, match="max_bad_row_share"):
        read_orders(ordered_at=["2026-01-31"] * 20 + [""])


def test_total_row_is_dropped_and_blank_coordinates_are_kept():
    rows = read_content(
        "locations", "location_id,name,latitude,longitude\n1,a,,\n2,a,1,2\nTotal,,1,2"
    )
    assert to_list(rows.frame["latitude"]) == [None, 1]
    assert rows.refused == 1


def test_report_total_rows_are_dropped():
    days = "".join(f"2026-01-0{day},Oulu,TV,5\n2026-01-0{day},Total,TV,5\n" for day in range(1, 6))
    report = f"date,location_id,channel,cost\n{days}2026-01-06,Oulu,TV, --\n --,Total: All,--,25\n"
    rows = read_content("spend", report)
    assert set(rows.frame["location_id"]) == {"Oulu"}
    assert to_list(rows.frame["cost"]) == [5, 5, 5, 5, 5, None]
    assert rows.refused == 6
