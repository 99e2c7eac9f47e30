"""`predict_value` against the bookings that followed, in simulated and real shops."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.segments import predict_value
from tests.segments.value.support import (
    AS_OF,
    compute_capture,
    compute_deviance,
    compute_rfm_scores,
    simulate_shop,
    sum_period,
)


def predict_and_observe(bookings, as_of=AS_OF, horizon_days=91):
    values = predict_value(bookings, as_of=as_of, horizon_days=horizon_days)
    return values, sum_period(bookings, values["user_id"], as_of, horizon_days)


def read_shop(shared_data, name):
    bookings = pd.read_csv(shared_data / name / "bookings.csv.gz", dtype={"user_id": str})
    bookings["booked_at"] = pd.to_datetime(bookings["booked_at"].str[:19])
    return bookings[bookings["user_id"].notna() & (bookings["amount"] > 0)]


@pytest.mark.parametrize(
    ("horizon_days", "history_days", "tolerance"),
    [(28, 800, 0.1), (91, 175, 0.15), (365, 800, 0.2)],
)
def test_forecasts_are_calibrated_in_total_and_by_tier(horizon_days, history_days, tolerance):
    """These customers can leave at any time, unlike BG/NBD's, so long horizons run high."""
    bookings = simulate_shop(12_000, history_days=history_days, later_days=horizon_days)
    values, actual = predict_and_observe(bookings, horizon_days=horizon_days)
    totals = values[["expected_bookings", "expected_revenue"]].sum()
    assert totals.tolist() == pytest.approx(actual.sum().tolist(), rel=tolerance)
    tiers = values["value_tier"]
    expected_shares = values["expected_revenue"].groupby(tiers).sum()
    actual_shares = actual["revenue"].groupby(tiers).sum() / actual["revenue"].sum()
    assert np.allclose(expected_shares / expected_shares.sum(), actual_shares, atol=0.05)
    probabilities = values["purchase_probability"].groupby(tiers).mean()
    assert np.allclose(probabilities, actual["bookings"].gt(0).groupby(tiers).mean(), atol=0.1)


@pytest.mark.parametrize("as_of", [dt.date(2025, 5, 15), AS_OF])
def test_the_total_follows_a_planted_season(as_of):
    """The horizon is the year's trough or its peak, which differ by a factor of three."""
    bookings = simulate_shop(10_000, history_days=1_000, season_amplitude=0.6)
    values, actual = predict_and_observe(bookings, as_of)
    assert values["expected_revenue"].sum() == pytest.approx(actual["revenue"].sum(), rel=0.25)


def test_yearly_renewals_are_found_although_they_are_the_least_recent():
    bookings = simulate_shop(is_scheduled=True, mean_interval_days=365)
    values, actual = predict_and_observe(bookings)
    assert compute_capture(actual["revenue"], values["expected_revenue"]) > 0.9


def test_a_better_baseline_is_published_in_amounts():
    """A quarterly subscription repeats last period's spend, which 280 days barely reveal."""
    bookings = simulate_shop(is_scheduled=True, mean_interval_days=91, history_days=280)
    values, actual = predict_and_observe(bookings)
    assert values.attrs["method"] == "last_period"
    assert "last period's spend" in values.attrs["diagnostics"]["value_baseline"]
    assert values["expected_revenue"].sum() == pytest.approx(actual["revenue"].sum(), rel=0.2)


def test_customers_at_risk_were_valuable_and_book_less_than_the_others():
    bookings = simulate_shop(8_000)
    values, actual = predict_and_observe(bookings)
    last_year = sum_period(bookings, values["user_id"], AS_OF - dt.timedelta(365), 365)["revenue"]
    is_valuable = last_year >= last_year[last_year > 0].quantile(0.799)
    is_at_risk, has_booked = values["is_at_risk"], actual["bookings"] > 0
    assert is_valuable[is_at_risk].all()
    assert has_booked[is_at_risk].mean() < 0.7 * has_booked[is_valuable & ~is_at_risk].mean()
    assert (values["revenue_at_risk"] > 0).equals(is_at_risk)
    assert (values["revenue_at_risk"] <= 0.6 * last_year).all()


def test_revenue_at_risk_is_what_lapsed_subscribers_paid_per_horizon():
    bookings = simulate_shop(is_scheduled=True, mean_interval_days=91 / 3)
    values, actual = predict_and_observe(bookings)
    is_at_risk = values["is_at_risk"]
    assert is_at_risk.sum() > 20
    assert not actual["bookings"][is_at_risk].any()
    fees = bookings.groupby("user_id")["amount"].first()[values["user_id"][is_at_risk]]
    assert values["revenue_at_risk"].sum() == pytest.approx(3 * fees.sum(), rel=0.15)
    last_times = bookings.groupby("user_id")["booked_at"].max()[fees.index]
    assert (pd.Timestamp(AS_OF) - last_times).dt.days.between(60, 61 + 91).all()


@pytest.mark.parametrize(
    ("name", "as_of", "max_deviance"),
    [
        ("online_retail_ii", dt.date(2011, 4, 18), 0.4),
        ("online_retail_ii", dt.date(2011, 8, 1), 0.4),
        ("jewelry", dt.date(2021, 4, 23), 0.45),
    ],
)
def test_real_customers_are_ranked_better_than_by_rfm(shared_data, name, as_of, max_deviance):
    bookings = read_shop(shared_data, name)
    values, actual = predict_and_observe(bookings, as_of)
    forecast, revenue = values["expected_revenue"], actual["revenue"]
    rfm_scores = compute_rfm_scores(bookings, values["user_id"], as_of)
    assert compute_capture(revenue, forecast) > compute_capture(revenue, rfm_scores)
    assert compute_deviance(revenue, forecast) < max_deviance
    assert forecast.sum() == pytest.approx(revenue.sum(), rel=0.2)


def test_a_real_shop_with_few_repeat_customers_is_forecast_and_flagged(shared_data):
    orders = pd.read_csv(shared_data / "olist" / "orders.csv.gz", dtype={"user_id": str})
    bookings = orders.assign(booked_at=pd.to_datetime(orders["ordered_at"]))
    values, actual = predict_and_observe(bookings, dt.date(2018, 5, 1))
    assert values["purchase_probability"].sum() == pytest.approx(
        actual["bookings"].gt(0).sum(), rel=0.3
    )
    assert "weak_value_forecast" in values.attrs["diagnostics"]


def test_a_total_that_missed_an_unknown_season_is_flagged(shared_data):
    values = predict_value(read_shop(shared_data, "online_retail"), as_of="2011-11-12")
    assert {"no_value_season", "uncertain_value_total"} <= set(values.attrs["diagnostics"])


def test_held_out_scores_are_those_of_a_forecast_made_at_the_time(shared_data):
    bookings, as_of = read_shop(shared_data, "online_retail_ii"), dt.date(2011, 10, 1)
    scores = pd.DataFrame(predict_value(bookings, as_of=as_of).attrs["scores"]).set_index("method")
    cutoff = as_of - dt.timedelta(days=91)
    values, actual = predict_and_observe(bookings, cutoff)
    forecast, revenue = values["expected_revenue"], actual["revenue"]
    expected = {
        "capture": compute_capture(revenue, forecast),
        "deviance": compute_deviance(revenue, forecast),
        "total_error": forecast.sum() / revenue.sum() - 1,
    }
    assert scores.loc["model", list(expected)].to_dict() == pytest.approx(expected, abs=5e-4)
    rfm_capture = compute_capture(revenue, compute_rfm_scores(bookings, values["user_id"], cutoff))
    assert scores.loc["rfm", "capture"] == pytest.approx(rfm_capture, abs=0.005)
