"""Bookings may have no amount column, but only if no column could be one."""

import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.loading import load
from tests.loading.support import get_note, read_content
from tests.support import make_market, run_query

CONTENT = "booking_id,user_id,booked_at,{}\n1,a,2026-01-05,{}\n2,b,2026-01-06,{}\n"


def test_bookings_without_a_numeric_column_load_without_amounts(store, tmp_path):
    content = CONTENT.format("venue", "Gym", "Pool")
    assert get_note(read_content("bookings", content), "no amount")
    (path := tmp_path / "visits.csv").write_text(content)
    load(store, make_market(), "bookings", path)
    assert (
        run_query(store, "select amount from source.bookings")["amount"].isna().tolist()
        == [True] * 2
    )


@pytest.mark.parametrize("values", [("12.50", "8"), ("12.50 euroa", "8 euroa")])
def test_a_column_that_could_be_the_amount_must_be_named_or_ignored(values):
    content = CONTENT.format("summa", *values)
    with pytest.raises(DataError, match=r"(?s)--column amount=.*--ignore-column"):
        read_content("bookings", content)
    assert get_note(read_content("bookings", content, ignored_columns=("summa",)), "no amount")
