import pandas as pd
import pytest

from geoab_tasks.demo.calendar import END
from geoab_tasks.simulation.orders import KNOWN_CUSTOMERS, simulate_orders
from geoab_tasks.simulation.towns import TIMEZONE, load_towns


@pytest.fixture(scope="module")
def orders():
    return simulate_orders(load_towns(), end=END, daily_orders=200)


def test_the_towns_count_no_district_twice():
    towns = load_towns()
    assert towns["name"].nunique() == len(towns) == 317
    assert not towns["name"].isin(["East Helsinki", "Kallio", "Hervanta"]).any()
    assert 5.0e6 < towns["population"].sum() < 5.7e6


def test_orders_span_fifteen_months_with_one_day_lost_and_a_november_peak(orders):
    daily = orders["ordered_at"].dt.tz_convert(TIMEZONE).dt.date.value_counts()
    assert (END - daily.index.max()).days == 1
    assert (END - daily.index.min()).days == len(daily) + 1 > 15 * 31
    assert daily.idxmax().month in (11, 12)


def test_orders_include_invalid_cancelled_and_refunded_rows(orders):
    assert 0 < (~orders["location_id"].isin(load_towns()["location_id"])).mean() < 0.01
    assert 0.01 < (orders["cancelled_at"] > orders["ordered_at"]).mean() < 0.05
    assert 0.01 < (orders["refunded_amount"] < orders["amount"]).mean() < 0.1
    assert 0.05 < orders["user_id"].isna().mean() < 0.15
    known = orders["user_id"].str.extract(r"u(\d+)")[0].dropna().astype(int)
    assert known.between(0, KNOWN_CUSTOMERS - 1).all()


def test_the_seed_fixes_the_orders(orders):
    pd.testing.assert_frame_equal(orders, simulate_orders(load_towns(), end=END, daily_orders=200))
