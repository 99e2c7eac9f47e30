"""Closing days and holidays pass the calendar checks; days that were not loaded do not."""

import pandas as pd
import pytest

from geoab_tasks.geo.data.trading_days import drop_closed_days, estimate_last_day_orders
from geoab_tasks.geo.pipeline import tasks
from tests.geo.support import read_failing_row_counts
from tests.support import insert_rows, make_market, run_tasks

HOLIDAYS = pd.to_datetime(
    ["2024-10-03", "2024-12-25", "2024-12-26", "2025-10-03", "2025-12-25", "2025-12-26"]
)


def build_chain(first_day, last_day, *, always_open_count=0):
    """Ten stores with 100 orders a day, closed on Sundays and HOLIDAYS."""
    index = pd.MultiIndex.from_product(
        [pd.date_range(first_day, last_day), list("0123456789")], names=["date", "location_id"]
    )
    daily = index.to_frame(index=False).assign(orders=100.0)
    is_closed = (daily["date"].dt.day_of_week == 6) | daily["date"].isin(HOLIDAYS)
    return daily[~is_closed | (daily["location_id"].astype(int) < always_open_count)]


def list_unexplained_days(daily, last_day):
    totals = daily.groupby("date")["orders"].sum()
    absent_days = pd.date_range(totals.index[0], last_day).difference(totals.index)
    return list(drop_closed_days(absent_days, totals).strftime("%F"))


def test_a_chain_that_closes_on_sundays_validates_just_after_christmas(store):
    daily = build_chain("2025-10-10", "2025-12-26")
    insert_rows(store, "daily_orders", daily.assign(date=daily["date"].dt.date))
    market = make_market(validation={"max_stale_days": 0})
    run_tasks(store, "geo", "2025-12-27", tasks.extract, tasks.validate, market=market)
    assert read_failing_row_counts(store) == {}


def test_only_days_that_no_closure_explains_are_missing():
    daily = build_chain("2024-09-01", "2025-12-20")
    daily = daily[daily["date"] != "2025-11-12"]
    # 3 October is no common holiday, so only its second occurrence is explained.
    assert list_unexplained_days(daily, "2025-12-23") == [
        "2024-10-03",
        "2025-11-12",
        "2025-12-22",
        "2025-12-23",
    ]


def test_a_holiday_on_which_the_market_traded_last_year_is_missing():
    daily = build_chain("2024-09-01", "2025-12-24", always_open_count=10)
    assert list_unexplained_days(daily, "2025-12-26") == ["2025-12-25", "2025-12-26"]


def test_a_new_holiday_is_expected_to_sell_like_the_weekly_closing_day():
    assert (
        estimate_last_day_orders(build_chain("2024-07-01", "2024-10-03", always_open_count=1))
        == 100
    )


def test_a_partial_load_is_compared_with_a_full_day():
    daily = build_chain("2024-07-01", "2024-10-02", always_open_count=1)
    is_absent = (daily["date"] == "2024-10-02") & (daily["location_id"] > "3")
    assert estimate_last_day_orders(daily[~is_absent]) == 1000


@pytest.mark.parametrize(
    "day", ["2013-10-03", "2013-12-25", "2014-04-21", "2014-06-19", "2014-12-28", "2015-05-14"]
)
def test_rossmann_holidays_are_not_half_loaded(shared_data, day):
    daily = pd.read_csv(shared_data / "rossmann/daily.csv.gz", parse_dates=["date"]).query(
        "date <= @day"
    )
    orders = daily.loc[daily["date"] == day, "orders"].sum()
    assert orders >= 0.6 * estimate_last_day_orders(daily)
