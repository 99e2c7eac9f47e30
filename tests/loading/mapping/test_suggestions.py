import re
import shlex

import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    INVOICE_LINES,
    format_times,
    get_amounts,
    read_content,
    read_orders,
    to_list,
)


def read_as_suggested(kind, content):
    with pytest.raises(DataError) as error:
        read_content(kind, content)
    columns = parse_columns(str(error.value).partition("add: ")[2])
    for note in read_content(kind, content, columns=columns).notes:
        columns |= parse_columns(note.partition("load again with ")[2])
    return read_content(kind, content, columns=columns)


def parse_columns(options):
    return dict(pair.split("=", 1) for pair in shlex.split(options)[1::2])


def test_missing_columns_error_suggests_options():
    with pytest.raises(DataError) as error:
        read_content("bookings", INVOICE_LINES)
    assert str(error.value).endswith(
        "--column booking_id=InvoiceNo --column user_id=CustomerID "
        "--column booked_at=InvoiceDate --column 'amount=Quantity*UnitPrice'"
    )


def test_optional_column_is_suggested_in_note():
    notes = read_orders(Sales=["5"], Customer=["c1"]).notes
    assert notes[0].endswith("--column amount=Sales")
    assert notes[1].endswith("--column user_id=Customer")


def test_columns_with_invalid_values_are_not_suggested():
    rows = read_as_suggested(
        "orders",
        "Id,Reference,Day,Date Placed,Time,Billing Town,Ship Town,Ship State,Total,Qty,Price\n"
        "9,r1,Monday,2026-05-04,09:30,Reno,Dayton,OH,see lines,2,4\n"
        ",r1,Monday,2026-05-04,09:30,Reno,Dayton,OH,see lines,1,3\n"
        "8,r2,Tuesday,2026-05-05,10:00,Reno,Dayton,KY,see lines,1,5\n",
    )
    assert get_amounts(rows) == {"r1": 11, "r2": 5}
    assert to_list(rows.frame["location_id"]) == ["Dayton, OH", "Dayton, KY"]
    assert format_times(rows.frame["ordered_at"]) == ["2026-05-04 09:30", "2026-05-05 10:00"]


def test_column_is_suggested_for_one_target_only():
    with pytest.raises(DataError) as error:
        read_content("orders", "id,date\n1,2026-05-04")
    assert re.findall(r"--column (\S+)", str(error.value)) == [
        "location_id=HEADER",
        "order_id=id",
        "ordered_at=date",
    ]


def test_spend_columns_are_suggested_by_header_words():
    content = "Week starting date,Metro area,Platform,Media spend (EUR)\n2026-05-04,Reno,tv,70"
    assert read_as_suggested("spend", content).frame["cost"].tolist() == [10] * 7
