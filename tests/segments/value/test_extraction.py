import datetime as dt

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks.segments.value import extraction
from geoab_tasks.segments.value.extraction import (
    extract_booking_days,
    list_split_days,
    select_value_sample,
)
from geoab_tasks.simulation.customers import AS_OF
from tests.segments.support import BOOKINGS, create_aggregator


def extract_rows(rows, **rules):
    bookings = pd.DataFrame(rows, columns=["user_id", "day", "amount"])
    bookings["booked_at"] = [AS_OF + dt.timedelta(days=day) for day in bookings["day"]]
    booking_days = extract_booking_days(create_aggregator(bookings, (), **rules))
    return list(booking_days.drop(columns="blank_bookings").itertuples(index=False, name=None))


def test_refunds_reduce_the_latest_earlier_bookings():
    rows = [("a", -30, 40), ("a", -20, 10), ("a", -20, 15), ("a", -10, -35), ("a", -1, 5)]
    rows += [("b", -9, -70), ("b", -2, 20), ("c", -5, -1), (None, -3, 8), ("a", 0, 99)]
    expected = [("a", -30, 1, 30), ("a", -20, 2, 0), ("a", -1, 1, 5), ("b", -2, 1, 20)]
    assert extract_rows(rows) == expected
    assert [row[3] for row in extract_rows(rows, refunds="ignore")] == [40, 25, 5, 20]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(-6, -1), st.integers(-50, 50))))
def test_net_revenue_equals_a_balance_that_never_falls_below_zero(rows):
    high_days = [("c", -day, 1_000) for day in (1, 2, 3)]  # so that no other day is a spike
    booking_days = extract_rows([*rows, *high_days])
    for user_id in "ab":
        balance = 0
        for day in range(-6, 0):
            balance = max(balance + sum(row[2] for row in rows if row[:2] == (user_id, day)), 0)
        revenues = [row[3] for row in booking_days if row[0] == user_id]
        assert sum(revenues) == balance
        assert min(revenues, default=0) >= 0


def test_several_queries_give_the_same_rows_as_one(monkeypatch):
    monkeypatch.setattr(extraction, "_ROWS_PER_QUERY", len(BOOKINGS) // 3)
    aggregator = create_aggregator(BOOKINGS, ())
    split_days = list_split_days(aggregator.aggregate_customers(()), aggregator.value_history_days)
    assert 2 <= len(split_days) <= 4
    expected = extract_booking_days(aggregator)
    pd.testing.assert_frame_equal(extract_booking_days(aggregator, split_days), expected)


@pytest.mark.parametrize(
    ("name", "limit"), [("_MAX_SAMPLE_CUSTOMERS", 100), ("_MAX_SAMPLE_ROWS", 500)]
)
def test_the_sample_is_bounded_and_has_whole_customers(monkeypatch, name, limit):
    monkeypatch.setattr(extraction, name, limit)
    booking_days = extract_booking_days(create_aggregator(BOOKINGS, ()))
    sample = select_value_sample(booking_days)
    size = len(sample) if name == "_MAX_SAMPLE_ROWS" else sample["user_id"].nunique()
    assert size == pytest.approx(limit, rel=0.3)
    assert len(sample) == booking_days["user_id"].isin(sample["user_id"]).sum()
