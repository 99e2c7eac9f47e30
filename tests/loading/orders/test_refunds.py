import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    get_amounts,
    read_content,
    read_orders,
)


@pytest.mark.parametrize("header", ["Amount Refunded", "refund", "refunded_amount", "Refunds"])
def test_refund_column_leaves_booking_amount_gross(header):
    content = f"booking_id,user_id,booked_at,amount,{header}\n"
    content += "1,u,2026-01-31,40,40\n2,u,2026-01-31,30,-5\n3,u,2026-01-31,20,"
    rows = read_content("bookings", content)
    assert rows.frame["amount"].tolist() == [40, 30, 20]
    assert list(get_amounts(rows).values()) == [0, 25, 20]
    assert rows.categories == []


def test_possibly_net_amount_requires_option():
    columns = {"Net Sales": ["30"], "Refunds": ["5"]}
    mapping = {"amount": "Net Sales"}
    with pytest.raises(DataError, match=r"--ignore-column Refunds.*refunded_amount=Refunds"):
        read_orders(**columns, options={"columns": mapping})
    ignore_options = {"columns": mapping, "ignored_columns": ("Refunds",)}
    assert get_amounts(read_orders(**columns, options=ignore_options)) == {"0": 30}
    mapping_options = {"columns": mapping | {"refunded_amount": "Refunds"}}
    assert get_amounts(read_orders(**columns, options=mapping_options)) == {"0": 25}


@pytest.mark.parametrize("refund_amount", ["4", "-4"])
@pytest.mark.parametrize("refund_type", ["Refund", "Credit note", "RETURN"])
def test_refund_row_type_reduces_order(refund_type, refund_amount):
    columns = {"amount": ["10", refund_amount, "7"], "Txn Type": ["Sale", refund_type, "Sale"]}
    assert get_amounts(read_orders(order_id=list("aab"), **columns)) == {"a": 6, "b": 7}


def test_return_ticket_type_is_not_refund():
    assert get_amounts(read_orders(amount=["5", "9"], Type=["Single", "Return"])) == {
        "0": 5,
        "1": 9,
    }


def test_refund_column_without_amounts_raises():
    with pytest.raises(DataError, match=r"'Refunded'.*no amounts.*--ignore-column Refunded"):
        read_orders(amount=["1"], Refunded=["2026-02-01"])
