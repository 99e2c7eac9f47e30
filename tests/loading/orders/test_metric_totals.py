import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.config.metrics import Metric
from geoab_tasks.errors import DataError
from geoab_tasks.loading import LoadOptions, read_rows
from geoab_tasks.loading.rows import MarketState
from tests.loading.support import get_note


def read_metric(metric, columns, /, kind="orders", **options):
    """Return the Rows of `columns`, and the value of `metric` in each of them."""
    defaults = {"location_id": "a", "ordered_at" if kind == "orders" else "date": "2026-01-31"}
    state = MarketState(metrics={"m": (metric := Metric(**metric))})
    frame = pd.DataFrame(defaults | columns)
    rows = read_rows(kind, frame, timezone="UTC", options=LoadOptions(**options), state=state)
    values = rows.frame.get("metric_values", ())
    return rows, [json.loads(text)[metric.storage_key] for text in values]


LINES = {"order_id": list("aabbc"), "amount": ["1", "2", "3", "4", "5"]}


@pytest.mark.parametrize(
    ("metric", "header", "cells", "expected"),
    [
        ({}, "margin", ["1,5", "2", "-3", "4", "0"], [3.5, 1, 0]),
        ({}, "margin", ["7", "", "8", "", ""], [7, 8, None]),
        ({}, "margin", ["7", "0", "8", "0", "9"], [7, 8, 9]),
        ({}, "Quantity", ["1"] * 5, [2, 2, 1]),
        ({}, "Lineitem quantity", ["1"] * 5, [2, 2, 1]),
        ({"per": "line"}, "margin", ["7", "7", "8", "8", "9"], [14, 16, 9]),
        ({"per": "order"}, "margin", ["7", "7", "8", "8", "9"], [7, 8, 9]),
        ({"blank_is_zero": True}, "margin", ["1", "2", "3", "", "5"], [3, 3, 5]),
    ],
)
def test_lines_are_summed_or_kept(metric, header, cells, expected):
    assert read_metric({"sum": header} | metric, LINES | {header: cells})[1] == expected


@pytest.mark.parametrize(
    ("metric", "cells", "message"),
    [
        ({}, ["7", "7", "8", "8", "9"], r'metrics\.m\.per = "line"'),
        ({"per": "order"}, ["7", "6", "8", "8", "9"], "differs from an earlier line"),
        ({}, ["1", "2", "3", "", "5"], r"blank in row .*metrics\.m\.blank_is_zero"),
        ({}, ["1", "2", "3", "high", "5"], "'high' .* not a number"),
    ],
)
def test_ambiguous_or_invalid_sum_raises(metric, cells, message):
    with pytest.raises(DataError, match=message):
        read_metric({"sum": "margin"} | metric, LINES | {"margin": cells})


@given(st.lists(st.lists(st.integers(-9, 99), min_size=1, max_size=4), min_size=1, max_size=6))
def test_line_values_add_up_by_order(orders):
    columns = {
        "order_id": [str(index) for index, lines in enumerate(orders) for _ in lines],
        "units": [value for lines in orders for value in lines],
    }
    assert read_metric({"sum": "units", "per": "line"}, columns)[1] == list(map(sum, orders))


def test_cancelled_lines_and_refunds_reduce_a_sum():
    columns = {"order_id": list("aabb"), "amount": ["5", "6", "8", "4"], "qty": list("1232")}
    columns |= {"Type": ["Sale"] * 3 + ["Refund"], "status": ["paid", "cancelled", "paid", "paid"]}
    rows, values = read_metric({"sum": "qty"}, columns)
    assert values == [1, 1]
    assert get_note(rows, "'qty'", "subtracted")


def test_duplicate_lines_count_once():
    columns = {"order_id": list("aabaab"), "amount": list("123123"), "units": list("456456")}
    assert read_metric({"sum": "units"}, columns, repeats="once")[1] == [9, 6]


def test_quantity_of_identical_rows_is_ambiguous():
    with pytest.raises(DataError, match=r"metrics\.m\.per"):
        read_metric({"sum": "quantity"}, {"order_id": list("abab"), "quantity": list("2323")})


def test_continuation_lines_add_only_to_line_columns():
    columns = {"Name": ["#1", "#1", "#2"], "Financial Status": ["paid", "", "paid"]}
    columns |= {"Total": ["30", "", "5"], "Lineitem name": list("xyx")}
    columns |= {"Lineitem quantity": list("112"), "Discount Amount": ["4", "", "0"]}
    options = {"order_id": "Name", "amount": "Total"}
    for header, expected in ("Lineitem quantity", [2, 2]), ("Discount Amount", [4, 0]):
        assert read_metric({"sum": header}, columns, columns=options)[1] == expected


def test_count_stores_only_flags():
    cells = ["", "ann@example.com", "FALSE", "0.0", "n/a"]
    rows, values = read_metric({"count": "Referrer"}, LINES | {"referrer": cells})
    assert values == [1, 0, 0]
    assert "ann" not in rows.frame.to_csv()
    types = {"type": ["New", "New", "returning", "", "new"]}
    assert read_metric({"count": "type", "equals": "NEW"}, LINES | types)[1] == [1, 0, 1]


def test_money_is_converted():
    columns = {"order_id": ["a", "b"], "amount": [10, 100], "currency": ["EUR", "SEK"]}
    metric = {"sum": "margin", "money": True}
    _, values = read_metric(metric, columns | {"margin": [5, 50]}, exchange_rates={"SEK": 0.1})
    assert values == [5, 5]


def test_daily_breakdowns_are_summed():
    columns = {"orders": [1, 2, 4], "Sign-ups": ["3", "4", "9"], "status": ["paid", "paid", "void"]}
    assert read_metric({"sum": "sign_ups"}, columns, "daily-orders", repeats="sum")[1] == [7]
    columns["Sign-ups"][1] = ""
    with pytest.raises(DataError, match="blank_is_zero"):
        read_metric({"sum": "sign_ups"}, columns, "daily-orders", repeats="sum")


def test_unused_and_absent_columns_are_reported():
    rows, values = read_metric({"sum": "margn"}, LINES | {"margin": "1", "Email": "a@example.com"})
    assert values == []
    assert get_note(rows, "metric m was not loaded", "Did you mean 'margin'")
    assert get_note(rows, "Not loaded: 'margin', 'Email'")
