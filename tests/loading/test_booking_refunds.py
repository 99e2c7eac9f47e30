"""A booking's refund in each form, from a file to the segments."""

import pandas as pd
import pytest

from geoab_tasks.loading import LoadOptions, load, read_rows
from geoab_tasks.segments import fit_segments
from geoab_tasks.segments.pipeline import tasks
from geoab_tasks.segments.pipeline.artifacts import CUSTOMER_COUNTS
from geoab_tasks.simulation.bookings import simulate_bookings, simulate_customers
from geoab_tasks.warehouse.erasure import erase
from tests.support import make_market, run_query, run_tasks

AS_OF = "2026-03-02"
MARKET = make_market(timezone="UTC")
COLUMNS = ["booking_id", "user_id", "booked_at", "amount"]
OTHERS = simulate_bookings(simulate_customers(200), end=pd.Timestamp(AS_OF).date())[COLUMNS]
SALE = {"booking_id": "r1", "user_id": "refunded", "booked_at": "2026-02-01 10:00", "amount": 8}
REFUND = SALE | {"booked_at": "2026-02-10 09:00", "amount": -8}
PARTIAL_REFUND = REFUND | {"booked_at": "2026-02-05 09:00", "amount": -3}
FILES_BY_FORM = {
    "column": [[SALE | {"Refund": 8}]],
    "dated column": [[SALE | {"Refund": 8, "refunded_at": REFUND["booked_at"]}]],
    "status": [[SALE | {"status": "refunded"}]],
    "row": [[SALE, REFUND]],
    "two rows": [[SALE, PARTIAL_REFUND, REFUND | {"amount": -5}]],
    "row and column": [[SALE | {"Refund": 8}, REFUND]],
    "row in a later file": [[SALE], [REFUND]],
    "row in an earlier file": [[REFUND], [SALE]],
    "rows in two files": [[SALE, PARTIAL_REFUND], [REFUND | {"amount": -5}]],
    "rows in three files": [[SALE], [PARTIAL_REFUND], [REFUND | {"amount": -5}]],
    "status, then row": [[SALE | {"status": "refunded"}], [REFUND]],
    "column in a later file": [[SALE], [SALE | {"Refund": 8}]],
    "column, then a file without it": [[SALE | {"Refund": 8}], [SALE]],
}
UNDATED_FORMS = {"column", "status", "column in a later file", "column, then a file without it"}


def write_bookings(path, rows):
    others = OTHERS.assign(booked_at=OTHERS["booked_at"].dt.strftime("%Y-%m-%d %H:%M"))
    pd.concat([others, pd.DataFrame(rows)]).to_csv(path, index=False)
    return path


def query_booking(store):
    sql = "select amount, refunded_amount, refunded_at from source.bookings where booking_id = 'r1'"
    return [None if pd.isna(value) else value for value in run_query(store, sql).iloc[0]]


@pytest.mark.parametrize("form", FILES_BY_FORM)
def test_a_loaded_refund_excludes_its_customer(store, tmp_path, form):
    files = FILES_BY_FORM[form]
    paths = [write_bookings(tmp_path / f"{i}.csv", rows) for i, rows in enumerate(files)]
    refunded_at = None if form in UNDATED_FORMS else pd.Timestamp(REFUND["booked_at"], tz="UTC")
    for _ in range(2):
        for path in paths:
            load(store, MARKET, "bookings", path)
        assert query_booking(store) == [8, 8, refunded_at]
    run = run_tasks(store, "segments", AS_OF, tasks.extract, tasks.validate, market=MARKET)
    counts = run.read_frame(CUSTOMER_COUNTS.with_key(0)).set_index("user_id")
    assert counts.loc["refunded", "reason"] == "fully_refunded"


@pytest.mark.parametrize("form", [form for form, files in FILES_BY_FORM.items() if len(files) == 1])
def test_fit_segments_excludes_the_refunded_customer_of_a_file(tmp_path, form):
    partly_refunded = [
        row | {"booking_id": "r2", "user_id": "partly"} for row in (SALE, PARTIAL_REFUND)
    ]
    path = write_bookings(tmp_path / "bookings.csv", [*FILES_BY_FORM[form][0], *partly_refunded])
    rows = read_rows("bookings", path, timezone="UTC")
    fitted = fit_segments(rows.frame, categories=rows.categories, as_of=AS_OF, k=3)
    assert {"refunded", "partly"} & set(fitted.assignments["user_id"]) == {"partly"}


def test_a_run_before_the_refund_row_keeps_the_customer(store, tmp_path):
    load(store, MARKET, "bookings", write_bookings(tmp_path / "bookings.csv", [SALE, REFUND]))
    run = run_tasks(store, "segments", "2026-02-08", tasks.extract, tasks.validate, market=MARKET)
    counts = run.read_frame(CUSTOMER_COUNTS.with_key(0)).set_index("user_id")
    assert counts.loc["refunded", "revenue"] == 8


def test_replacing_a_booking_removes_its_refund_row(store):
    load(store, MARKET, "bookings", pd.DataFrame([SALE, REFUND]))
    load(store, MARKET, "bookings", pd.DataFrame([SALE]), LoadOptions(on_conflict="replace"))
    assert query_booking(store) == [8, None, None]


def test_erasure_reaches_loaded_visits_and_rows_with_line_records(store):
    user_ids = ["17850", "17850", "42"]
    lines = {"user_id": user_ids, "amount": [5, 7, 9], "sku": list("xyz")}
    frames = {
        "bookings": lines | {"booking_id": list("aab"), "booked_at": "2026-02-01"},
        "orders": lines | {"order_id": list("aab"), "ordered_at": "2026-02-01", "location_id": "s"},
        "visits": {"visit_id": list("abc"), "user_id": user_ids, "variant": "A", "converted": 1},
    }

    def load_frames():
        for kind, columns in frames.items():
            load(store, MARKET, kind, pd.DataFrame(columns))

    load_frames()
    row_counts = erase(store, ["17850"])
    assert row_counts == {"source.bookings": 1, "source.orders": 1, "source.visits": 2}
    load_frames()
    for kind in frames:
        stored = run_query(
            store, f"select user_id, cast(stored as text) from source.{kind} as stored"
        )
        assert stored["user_id"].dropna().tolist() == ["42"]
        assert not stored["stored"].str.contains(r"\b17850\b").any()
