import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    get_amounts,
    read_content,
    read_orders,
)


@pytest.mark.parametrize(
    "header",
    [
        "Status",
        "order_status",
        "paymentStatus",
        "Order Status (Web)",
        "state",
        "Outcome",
        "Payment Result",
        "Stage",
    ],
)
def test_status_column_cancels_and_refunds_orders(header):
    statuses = ["Complete", "wc-cancelled", "Payment failed", "Not cancelled", "", "REFUNDED"]
    rows = read_orders(amount=["1", "2", "4", "8", "16", "32"], **{header: statuses})
    assert get_amounts(rows) == {"0": 1, "3": 8, "4": 16, "5": 0}


def test_non_status_columns_cancel_nothing():
    rows = read_orders(
        amount=["1", "2"],
        location_id=["s1", "s2"],
        State=["New York", "OK"],
        Stage=["Main", "Studio"],
        **{"Marital Status": ["x", "annulled"], "Delivery Status": ["failed", "lost"]},
    )
    assert get_amounts(rows) == {"0": 1, "1": 2}
    assert "cancelled_at" not in rows.frame


@pytest.mark.parametrize(
    ("header", "cells"),
    [("is_cancelled", ["0", "1"]), ("Canceled", ["", "2026-02-01"]), ("Test order", ["no", "yes"])],
)
def test_flag_or_date_cancels_order(header, cells):
    assert get_amounts(read_orders(amount=["1", "2"], **{header: cells})) == {"0": 1}


def test_unknown_status_requires_option():
    columns = {"amount": ["1", "2", "4"], "Status": ["F", "X", "canceled"]}
    with pytest.raises(DataError, match=r"'Status'.*'F', 'X'.*--cancelled-status"):
        read_orders(**columns)
    for options, expected in [
        ({"cancelled_statuses": ("x",)}, {"0": 1}),
        ({"cancelled_statuses": ("none",)}, {"0": 1, "1": 2}),
        ({"ignored_columns": ("status",)}, {"0": 1, "1": 2, "2": 4}),
    ]:
        assert get_amounts(read_orders(**columns, options=options)) == expected


def test_cancelled_line_keeps_other_lines():
    statuses = ["shipped", "cancelled", "cancelled", "cancelled"]
    rows = read_orders(order_id=list("aabb"), amount=["1", "2", "4", "8"], item_status=statuses)
    assert get_amounts(rows) == {"a": 1}


def test_daily_totals_exclude_cancelled_rows():
    content = "date,location_id,status,orders,revenue\n"
    content += "2026-02-02,s1,paid,5,50\n2026-02-02,s1,cancelled,2,20\n2026-02-02,s1,refunded,1,9"
    frame = read_content("daily-orders", content, repeats="sum").frame
    assert frame[["orders", "revenue"]].to_numpy().tolist() == [[6, 50]]


def test_refund_status_applies_to_refund_only():
    rows = read_orders(amount=["1", "2", "4"], refund_status=["failed", "completed", ""])
    assert get_amounts(rows) == {"0": 1, "1": 0, "2": 4}
