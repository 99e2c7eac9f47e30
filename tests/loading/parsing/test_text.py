"""Ids and flags."""

import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    get_amounts,
    read_content,
    read_orders,
    to_list,
)


def test_full_width_digits_equal_ascii_id():
    assert get_amounts(read_orders(order_id=["12", "\uff11\uff12"], amount=["1", "2"])) == {"12": 3}


def test_rounded_id_raises():
    with pytest.raises(DataError, match=r"'1.23457E\+11' in row 3.*as text"):
        read_orders(order_id=["1", "1.23457E+11"])
    assert to_list(read_orders(order_id=["12E45", "1.0"]).frame["order_id"]) == ["12E45", "1.0"]


def test_flags_parse_to_booleans():
    header = "visit_id,variant,converted\n"
    rows = read_content("visits", header + "1,a,Yes\n2,a,FALSE\n3,a,1.0")
    assert to_list(rows.frame["converted"]) == [True, False, True]
    with pytest.raises(DataError, match="'2' in row 2"):
        read_content("visits", header + "1,a,2")
