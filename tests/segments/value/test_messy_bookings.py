"""A forecast from damaged bookings is close to that from the clean ones, and names the damage."""

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.segments import predict_value
from geoab_tasks.segments.value.missing_days import find_missing_periods
from tests.segments.value.support import AS_OF, simulate_shop

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BOOKINGS = simulate_shop(8_000, season_amplitude=0.3, later_days=0)
DAYS = (BOOKINGS["booked_at"] - pd.Timestamp(AS_OF)).dt.days
TOTAL_COLUMNS = ["purchase_probability", "expected_bookings", "expected_revenue"]


@pytest.fixture(scope="module")
def clean_values():
    return predict_value(BOOKINGS, as_of=AS_OF)


def assert_totals_close(values, clean_values, tolerance):
    expected = clean_values[TOTAL_COLUMNS].sum().tolist()
    assert values[TOTAL_COLUMNS].sum().tolist() == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize(
    ("start", "dates"), [(-40, "2025-10-06 to 2025-11-05"), (-330, "2024-12-20 to 2025-01-19")]
)
def test_a_missing_month_is_skipped_and_reported(clean_values, start, dates):
    """The month is in the held-out period, or a year before the horizon."""
    values = predict_value(BOOKINGS[~DAYS.between(start, start + 30)], as_of=AS_OF)
    assert_totals_close(values, clean_values, 0.07)
    assert values["is_at_risk"].sum() < 1.3 * clean_values["is_at_risk"].sum()
    errors = [result.attrs["scores"][0]["total_error"] for result in (values, clean_values)]
    assert errors[0] == pytest.approx(errors[1], abs=0.07)
    assert values.attrs["diagnostics"]["missing_booking_days"].startswith(dates)


def test_a_held_out_period_that_is_nearly_all_missing_still_gives_a_forecast(clean_values):
    values = predict_value(BOOKINGS[~DAYS.between(-120, -3)], as_of=AS_OF)
    assert_totals_close(values, clean_values, 0.25)


@pytest.mark.parametrize(
    ("days", "rows_per_day"),
    [
        ([day for day in range(-800, 0) if day % 365 > 90], 50),  # closed every winter
        (range(-300, 0, 30), 500),  # billed once a month
        ([*range(-300, -100), *range(-87, 0)], 50),  # closed for 13 days
        ([*range(-300, -100), *range(-80, 0)], 1),  # too small to tell
    ],
)
def test_closures_and_rhythms_are_not_missing_data(days, rows_per_day):
    assert find_missing_periods(pd.Series(rows_per_day, index=list(days))) == ()


@pytest.mark.parametrize("has_amount", [DAYS >= -120, DAYS < -120, DAYS % 2 == 0])
def test_blank_amounts_are_imputed_and_reported(clean_values, has_amount):
    values = predict_value(
        BOOKINGS.assign(amount=BOOKINGS["amount"].where(has_amount)), as_of=AS_OF
    )
    assert_totals_close(values, clean_values, 0.1)
    assert "have no amount" in values.attrs["diagnostics"]["imputed_amounts"]


def test_too_few_amounts_count_as_none():
    bookings = BOOKINGS.assign(amount=BOOKINGS["amount"].where(DAYS >= -10))
    assert predict_value(bookings, as_of=AS_OF)["expected_revenue"].isna().all()


def test_a_typo_below_the_outlier_limit_barely_changes_the_forecast(clean_values):
    amounts = BOOKINGS["amount"].mask(BOOKINGS.index == DAYS.idxmax(), 12_000)
    values = predict_value(BOOKINGS.assign(amount=amounts), as_of=AS_OF)
    assert values.attrs["method"] == "model"
    assert_totals_close(values, clean_values, 0.01)
    assert np.ptp(values["expected_revenue"]) < 1.1 * np.ptp(clean_values["expected_revenue"])
