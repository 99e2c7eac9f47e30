import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from tests.segments.support import create_aggregator

BOOKINGS = pd.DataFrame(
    {"user_id": "a", "booked_at": "2026-02-01", "amount": [8, 9, 10, -8], "cuisine": "Thai"}
)


@pytest.mark.parametrize(
    ("bookings", "pattern"),
    [
        (BOOKINGS.rename(columns={"amount": "amounts"}), "'amount'.*'amounts'"),
        (BOOKINGS.assign(booked_at="03/04/2026"), "booked_at.*dtype str"),
        (BOOKINGS.assign(booked_at=20260304.5), "booked_at.*dtype float64"),
        (BOOKINGS.assign(booked_at=None), "booked_at.*4 of 4"),
        (BOOKINGS.assign(amount="1,5"), "amount.*'1,5'"),
        (BOOKINGS.assign(amount=float("inf")), r"amount.*\binf\b"),
        (BOOKINGS.assign(booking_id=1), "booking_id.*2 of 4"),
    ],
)
def test_invalid_bookings_raise_data_error(bookings, pattern):
    with pytest.raises(DataError, match=pattern):
        create_aggregator(bookings)


def test_a_string_is_not_accepted_as_categories():
    with pytest.raises(DataError, match=r"categories.*'cuisine'"):
        create_aggregator(BOOKINGS, categories="cuisine")
