"""Public exports, checked against totals computed independently with csv and Decimal."""

import csv
import gzip
from datetime import datetime, timedelta
from decimal import Decimal

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.loading import LoadOptions, load
from tests.loading.support import (
    run_segments,
)
from tests.support import make_market, run_query

MARKET = make_market(timezone="UTC", segments={"max_k": 5})
SUPERSTORE = {"user_id": "Customer ID", "booked_at": "Order Date", "amount": "Sales"}
# Path, column mapping, and the test's independent amount parser and time format.
EXPORTS = {
    "superstore": (
        "exports/superstore_bom_dd-mm-yy.csv",
        SUPERSTORE | {"booking_id": "Order ID"},
        lambda line: Decimal(line["Sales"]),
        "%d-%m-%y",
    ),
    "superstore_eu": (
        "exports/superstore_eu_dayfirst_decimal_comma.csv",
        SUPERSTORE | {"booking_id": "Order ID+Customer ID"},
        lambda line: Decimal(line["Sales"].replace(",", ".")),
        "%d/%m/%Y",
    ),
    "online_retail": (
        "online_retail/lines.csv.gz",
        {
            "booking_id": "InvoiceNo",
            "user_id": "CustomerID",
            "booked_at": "InvoiceDate",
            "amount": "Quantity*UnitPrice",
        },
        lambda line: Decimal(line["Quantity"]) * Decimal(line["UnitPrice"]),
        "%Y-%m-%d %H:%M:%S",
    ),
}


def iterate_lines(path, delimiter=","):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        yield from csv.DictReader(file, delimiter=delimiter)


@pytest.mark.parametrize("export", EXPORTS)
def test_bookings_match_file_totals_and_can_be_segmented(shared_data, store, export):
    name, columns, parse_amount, time_format = EXPORTS[export]
    ids, users, times, total = set(), set(), set(), Decimal(0)
    for line in iterate_lines(shared_data / name):
        ids.add(tuple(line[part] for part in columns["booking_id"].split("+")))
        users.add(line[columns["user_id"]])
        times.add(line[columns["booked_at"]])
        total += parse_amount(line)

    loaded = load(store, MARKET, "bookings", shared_data / name, LoadOptions(columns=columns))
    rows = run_query(store, "select user_id, booked_at, amount from source.bookings")
    assert (loaded.added, loaded.refused) == (len(ids), 0)
    assert set(rows["user_id"].dropna()) == users - {""}
    assert rows["amount"].sum() == pytest.approx(float(total), abs=1e-4)
    days = {datetime.strptime(time, time_format).date() for time in times}
    assert set(rows["booked_at"].dt.date) == days

    run_segments(store, MARKET, max(days) + timedelta(days=1))
    segmented = run_query(store, "select user_id, segment_id from geoab.segment_assignments")
    excluded = run_query(store, "select user_id from geoab.segment_exclusions")
    assert {*segmented["user_id"], *excluded["user_id"]} == users - {""}
    assert segmented["segment_id"].nunique() >= 3


def test_reused_ids_error_suggests_composite_key(shared_data, store):
    options = LoadOptions(columns=SUPERSTORE | {"booking_id": "Order ID"})
    with pytest.raises(DataError, match=r"--column 'booking_id=Order ID\+Customer ID'"):
        load(store, MARKET, "bookings", shared_data / EXPORTS["superstore_eu"][0], options)


def test_cli_loads_supermarket_export(shared_data, migrated_geoab):
    geoab = migrated_geoab
    path = shared_data / "exports/supermarket_semicolon.csv"
    lines = list(iterate_lines(path, ";"))
    geoab("init", "--market", "mm", "--timezone", "Asia/Yangon")
    command = ["load", "orders", path, "--market", "mm"]
    assert "--column order_id=invoice_id --column location_id=city" in geoab(*command, fails=True)

    for pair in ("order_id=invoice_id", "location_id=city", "ordered_at=dtme+tme", "amount=total"):
        command += ["--column", pair]
    output = geoab(*command)
    assert "1,000 added, 0 replaced, 0 unchanged, 0 refused" in output
    assert "read as Asia/Yangon" in output
    rows = geoab.sql("select amount, ordered_at at time zone 'Asia/Yangon' t from source.orders")
    assert sum(map(Decimal, rows["amount"])) == sum(Decimal(line["total"]) for line in lines)
    assert sorted(rows["t"]) == sorted(f"{line['dtme'][:10]} {line['tme']}" for line in lines)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("locations", "recruit/locations.csv.gz"),
        ("daily-orders", "recruit/daily.csv.gz"),
        ("locations", "rossmann/locations.csv.gz"),
        ("daily-orders", "rossmann/daily.csv.gz"),
        ("locations", "walmart/locations.csv.gz"),
        ("locations", "chicago_l/locations.csv.gz"),
        ("bookings", "online_retail/bookings.csv.gz"),
        ("visits", "hillstrom/visits.csv.gz"),
        ("visits", "open_bandit/visits.csv.gz"),
    ],
)
def test_standard_files_load_without_options(shared_data, store, kind, name):
    loaded = load(store, MARKET, kind, shared_data / name)
    assert (loaded.added, loaded.refused) == (sum(1 for _ in iterate_lines(shared_data / name)), 0)


def test_olist_totals_exclude_cancelled_orders(shared_data, store):
    path = shared_data / "olist/orders.csv.gz"
    sales = [
        row for row in iterate_lines(path) if row["order_status"] not in ("canceled", "unavailable")
    ]
    totals_query = (
        "select count(*), sum(amount::numeric)::text from source.orders where cancelled_at is null"
    )
    revenue = sum(Decimal(row["amount"] or 0) for row in sales)
    load(store, MARKET, "orders", path)
    count, total = run_query(store, totals_query).iloc[0]
    assert (count, Decimal(total)) == (98_207, revenue)

    later_export = pd.DataFrame(sales[-1:]).assign(order_status="canceled")
    assert load(store, MARKET, "orders", later_export).replaced == 1
    count, total = run_query(store, totals_query).iloc[0]
    assert (count, Decimal(total)) == (98_206, revenue - Decimal(sales[-1]["amount"] or 0))
