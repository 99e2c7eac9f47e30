import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    read_content,
    read_orders,
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"amuont": "x"}}, "Did you mean 'amount'"),
        ({"columns": {"amount": "Quantity*Price"}}, "--column amount.*'Quantity'"),
        ({"extras": ("colour",)}, "--extra.*not orders"),
        ({"encoding": "klingon"}, "--encoding klingon"),
        ({"separator": "||"}, r"--separator.*'\|\|'"),
    ],
)
def test_invalid_option_error_names_option(options, message):
    with pytest.raises(DataError, match=message):
        read_orders(amount=["1"], options=options)


def test_date_and_time_columns_are_combined():
    options = {"columns": {"ordered_at": "day+time"}}
    rows = read_orders(day=["2026-01-31 00:00:00"], time=["13:08"], options=options)
    assert str(rows.frame["ordered_at"][0]) == "2026-01-31 13:08:00+00:00"


def test_daily_totals_as_orders_error_suggests_kind():
    with pytest.raises(DataError, match="geoab load daily-orders"):
        read_content("orders", "Date,location_id,Orders\n2026-01-31,a,12\n")
