"""The contract of `predict_value`: its columns, its inputs and its refusals."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from geoab_tasks.segments import OutlierWarning, predict_value
from tests.segments.value.support import AS_OF, simulate_shop

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BOOKINGS = simulate_shop(1_500)
FORECAST_COLUMNS = ["purchase_probability", "expected_bookings", "expected_revenue"]


@pytest.fixture(scope="module")
def values():
    return predict_value(BOOKINGS, as_of=AS_OF)


def select_days(start, stop):
    days = (BOOKINGS["booked_at"] - pd.Timestamp(AS_OF)).dt.days
    return BOOKINGS[days.between(start, stop - 1)]


def build_bookings(rows):
    """Build bookings from tuples of user_id, days before AS_OF, and amount."""
    bookings = pd.DataFrame(rows, columns=["user_id", "age", "amount"])
    return bookings.assign(booked_at=pd.Timestamp(AS_OF) - pd.to_timedelta(bookings["age"], "D"))


def assert_consistent(values):
    assert np.isfinite(values[FORECAST_COLUMNS[:2]]).all(axis=None)
    assert values["purchase_probability"].between(0, 1).all()
    assert (values["purchase_probability"] <= values["expected_bookings"]).all()
    assert not values["expected_revenue"].lt(0).any()


def test_every_earlier_customer_has_a_row_and_a_tier(values):
    assert values["user_id"].tolist() == sorted(set(select_days(-9_999, 0)["user_id"]))
    assert_consistent(values)
    tiers = values.groupby("value_tier")["expected_revenue"].agg(["size", "min", "max"])
    tiers = tiers.loc[["top", "high", "medium", "low"]]
    assert (tiers["size"] / len(values)).tolist() == pytest.approx([0.05, 0.15, 0.3, 0.5], abs=0.01)
    assert (tiers["min"] >= tiers["max"].shift(-1, fill_value=0)).all()


def test_later_bookings_cancellations_and_row_order_change_nothing(values):
    earlier = select_days(-9_999, 0).sample(frac=1, random_state=0)
    later = {"cancelled_at": AS_OF, "refunded_at": AS_OF, "refunded_amount": 1}
    pd.testing.assert_frame_equal(predict_value(earlier.assign(**later), as_of=AS_OF), values)


def test_the_currency_unit_scales_only_the_amounts(values):
    scaled = predict_value(BOOKINGS.assign(amount=BOOKINGS["amount"] * 1e6), as_of=AS_OF)
    assert np.allclose(scaled[FORECAST_COLUMNS] / [1, 1, 1e6], values[FORECAST_COLUMNS], atol=1e-4)
    assert scaled["value_tier"].equals(values["value_tier"])


@pytest.mark.parametrize("amounts", [{}, {"amount": np.nan}, {"amount": 0}])
def test_without_amounts_customers_are_tiered_by_bookings(values, amounts):
    result = predict_value(BOOKINGS.drop(columns="amount").assign(**amounts), as_of=AS_OF)
    assert result[["expected_revenue", "revenue_at_risk"]].isna().all(axis=None)
    assert result["expected_bookings"].corr(values["expected_bookings"]) > 0.98
    assert result.nlargest(20, "expected_bookings")["value_tier"].eq("top").all()
    assert result["is_at_risk"].any()


def test_outliers_change_no_other_customer(values):
    rows = [("walk-in", 1 + index % 700, 30) for index in range(5_000)]
    outliers = build_bookings([*rows, (values["user_id"][0], 1_000, 1e9)])
    with pytest.warns(OutlierWarning):
        result = predict_value(pd.concat([BOOKINGS, outliers]), as_of=AS_OF)
    pd.testing.assert_frame_equal(result, values)


def test_days_that_are_not_loaded_yet_do_not_count_as_silence():
    bookings = select_days(-400, -20)
    expected = predict_value(bookings, as_of=AS_OF - dt.timedelta(days=20))
    pd.testing.assert_frame_equal(predict_value(bookings, as_of=AS_OF), expected)


def test_175_days_give_a_forecast_that_is_validated_on_a_shorter_period():
    values = predict_value(select_days(-175, 0), as_of=AS_OF)
    assert [row["holdout_days"] for row in values.attrs["scores"]] == [58, 58, 58]
    assert "there are 175" in values.attrs["diagnostics"]["no_value_season"]


def test_without_any_repeat_the_forecast_is_near_zero_and_not_validated():
    values = predict_value(BOOKINGS.assign(user_id=BOOKINGS.index), as_of=AS_OF)
    assert values["expected_bookings"].sum() < 3
    assert list(values.attrs["diagnostics"]) == ["value_not_validated"]


@pytest.mark.parametrize(
    ("bookings", "arguments", "pattern"),
    [
        (select_days(-174, 0), {}, "requires 175 days.* has 174. They support horizon_days=90"),
        (select_days(-500, 0), {"horizon_days": 365}, "requires 702 days.*horizon_days=260"),
        (select_days(-40, 0), {"horizon_days": 7}, r"requires 56 days.* has 40\.$"),
        (pd.concat([select_days(-60, 0), build_bookings([("test", 600, 1)])]), {}, "has 60"),
        (select_days(-800, -100), {}, "100 days before .* no booking.*as_of=2025-08-07"),
        (select_days(0, 50), {}, "no customer has a booking before as_of=2025-11-15"),
        (BOOKINGS.iloc[:0], {}, "no customer has a booking"),
        (BOOKINGS, {"horizon_days": 367}, "horizon_days: .* 366"),
        (BOOKINGS.drop(columns="user_id"), {}, "unknown column 'user_id'"),
    ],
)
def test_a_refusal_names_its_cause(bookings, arguments, pattern):
    with pytest.raises(DataError, match=pattern):
        predict_value(bookings, as_of=AS_OF, **arguments)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abcdef"),
            st.integers(1, 1_461),
            st.sampled_from([np.nan, -30, 0, 0.01, 30, 5e6]),
        ),
        max_size=40,
    )
)
def test_any_small_shop_with_enough_history_gets_a_consistent_forecast(rows):
    bookings = build_bookings([("first", 175, 0), ("last", 1, 0), *rows])
    assert_consistent(predict_value(bookings, as_of=AS_OF))
