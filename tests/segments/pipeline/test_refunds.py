"""Each representation of a refund, through the Python API and a Postgres warehouse."""

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.segments import fit_segments
from geoab_tasks.segments.pipeline import tasks
from geoab_tasks.segments.pipeline.artifacts import CUSTOMER_COUNTS
from geoab_tasks.simulation.bookings import simulate_bookings, simulate_customers
from tests.support import run_query, run_tasks
from tests.warehouse.support import WarehouseFixture

AS_OF = "2026-03-02"
BOOKED_AT, REFUNDED_AT, AFTER_AS_OF = pd.to_datetime(["2026-02-01", "2026-02-10", "2026-03-05"])
REFUNDS = pd.DataFrame(
    [
        ("same id", "r1", BOOKED_AT, 8.0, None, None),
        ("same id", "r1", REFUNDED_AT, -8.0, None, None),
        ("two refunds", "r2", BOOKED_AT, 8.0, None, None),
        ("two refunds", "r2", BOOKED_AT, -4.0, None, None),
        ("two refunds", "r2", REFUNDED_AT, -4.0, None, None),
        ("column", "r3", BOOKED_AT, 8.0, 8.0, REFUNDED_AT),
        ("negative undated column", "r4", BOOKED_AT, 8.0, -8.0, None),
        ("partly", "r5", BOOKED_AT, 8.0, 3.0, REFUNDED_AT),
        ("after as_of", "r6", BOOKED_AT, 8.0, 8.0, AFTER_AS_OF),
    ],
    columns=["user_id", "booking_id", "booked_at", "amount", "refunded_amount", "refunded_at"],
)
FULLY_REFUNDED = {"same id", "two refunds", "column", "negative undated column"}
OTHER_BOOKINGS = simulate_bookings(simulate_customers(200), end=pd.Timestamp(AS_OF).date())
BOOKINGS = pd.concat([OTHER_BOOKINGS, REFUNDS], ignore_index=True)


def validate_in_postgres(bookings, store, directory):
    shop = WarehouseFixture("postgres", store, directory)
    shop.add("bookings", bookings, timezone="Europe/Helsinki")
    return run_tasks(
        store, "segments", AS_OF, tasks.extract, tasks.validate, market=shop.make_market_settings()
    )


def test_the_python_api_excludes_fully_refunded_customers():
    assignments = fit_segments(BOOKINGS, as_of=AS_OF, k=3).assignments
    assert set(REFUNDS["user_id"]) - set(assignments["user_id"]) == FULLY_REFUNDED


def test_extract_excludes_fully_refunded_customers_and_reports_undated_refunds(store, tmp_path):
    run = validate_in_postgres(BOOKINGS, store, tmp_path)
    counts = run.read_frame(CUSTOMER_COUNTS.with_key(0)).set_index("user_id")
    assert set(counts.index[counts["reason"] == "fully_refunded"]) == FULLY_REFUNDED
    assert counts.loc[["partly", "after as_of"], "revenue"].tolist() == [5, 8]
    check = run_query(store, "select * from geoab.validation_results where name = 'dated_refunds'")
    assert check["failing_rows"].tolist() == [1]


@pytest.mark.parametrize("row_index", [0, 1], ids=["booking", "refund"])
def test_a_duplicated_row_raises_data_error(store, tmp_path, row_index):
    bookings = pd.concat([BOOKINGS, REFUNDS.iloc[[row_index]]])
    with pytest.raises(DataError, match=rf"booking_id.*\b1 of {len(bookings):,}"):
        fit_segments(bookings, as_of=AS_OF)
    with pytest.raises(DataError, match=r"unique_bookings.*r1"):
        validate_in_postgres(bookings, store, tmp_path)
