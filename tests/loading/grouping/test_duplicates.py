import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    read_content,
    read_orders,
    to_list,
)


def test_duplicate_daily_key_requires_repeats():
    content = "date,location_id,orders\n2026-01-31,a,1\n2026-01-31,b,2\n2026-01-31,a,4"
    with pytest.raises(DataError, match="--repeats sum"):
        read_content("daily-orders", content)
    with pytest.raises(DataError, match=r"Rows 2 and 4 .* differ in orders"):
        read_content("daily-orders", content, repeats="once")
    assert to_list(read_content("daily-orders", content, repeats="sum").frame["orders"]) == [5, 2]


def test_conflicting_rows_error_suggests_composite_key():
    lines = {"order_id": ["1", "1"], "location_id": ["a", "b"]}
    with pytest.raises(DataError, match=r"Rows 2 and 3 .* --column order_id=order_id\+location_id"):
        read_orders(**lines)
    rows = read_orders(**lines, options={"columns": {"order_id": "order_id+location_id"}})
    assert to_list(rows.frame["order_id"]) == ["1, a", "1, b"]
