"""Invalid rows are judged on the days that a test uses, against the weeks before."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.invalid_rows import find_invalid_row_rises
from geoab_tasks.geo.data.split import Exclusion
from geoab_tasks.geo.pipeline import tasks
from tests.experiments.support import (
    LOCATION_IDS,
    SPLIT,
    START,
    Shop,
    build_daily,
    fill_store,
    get_test_date,
)
from tests.support import execute_sql, insert_rows, make_market, run_tasks

ORDERS = build_daily()


def move_to_unknown_id(orders, share, first_day, last_day, *, new_id="lost"):
    """Move `share` of the test arm's orders on those days to `new_id`."""
    is_affected = orders["location_id"].isin(SPLIT.test_locations)
    is_affected &= orders["date"].dt.date.between(first_day, last_day)
    moved = orders["orders"].where(is_affected, 0) * share
    lost = moved[is_affected].groupby(orders["date"]).sum().reset_index()
    kept = orders.assign(orders=orders["orders"] - moved)
    return pd.concat([kept, lost.assign(location_id=new_id, revenue=1.0)], ignore_index=True)


def add_steady_source(orders, mean_orders, seed=0):
    dates = ORDERS["date"].unique()
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean_orders * rng.lognormal(0, 0.2, len(dates)))
    source = pd.DataFrame({"date": dates, "location_id": "web", "orders": counts})
    return pd.concat([orders, source], ignore_index=True)


def find_rises(orders, *, mde=0.04, last_day=27, **options):
    defaults = {"source_rows": 1, "incomplete_rows": 0, "blank_amounts": 0}
    orders = orders.assign(**{key: value for key, value in defaults.items() if key not in orders})
    periods = [(START, get_test_date(last_day))]
    return find_invalid_row_rises(
        orders, LOCATION_IDS, periods, split=replace(SPLIT, mde=mde), **options
    )


def replace_orders(store, orders):
    execute_sql(store, "truncate source.daily_orders")
    insert_rows(store, "daily_orders", orders.assign(date=orders["date"].dt.date))


def test_a_rise_is_judged_against_the_mde():
    orders = move_to_unknown_id(ORDERS, 0.02, START, get_test_date(27))
    (rise,) = find_rises(orders)
    assert "2.0% of the test arm's orders" in rise.message
    assert find_rises(orders, mde=0.2) == []


def test_a_short_rise_is_named_apart_from_a_steady_source():
    (rise,) = find_rises(
        add_steady_source(
            move_to_unknown_id(ORDERS, 0.5, get_test_date(10), get_test_date(13)), 100
        )
    )
    assert (rise.start, rise.end) == (get_test_date(10), get_test_date(13))
    assert "location_id lost." in rise.message


@pytest.mark.parametrize("lift", [-0.5, 0, 0.3])
@pytest.mark.parametrize("mean_orders", [0.5, 10, 200])
def test_a_steady_unmatched_share_passes(mean_orders, lift):
    for seed, last_day in enumerate([0, 6, 27]):
        orders = add_steady_source(build_daily(lift), mean_orders, seed)
        assert find_rises(orders, mde=0.01, last_day=last_day) == []


def test_an_earlier_incident_neither_stops_the_run_nor_hides_a_later_one():
    orders = move_to_unknown_id(ORDERS, 0.9, get_test_date(-40), get_test_date(-20), new_id="old")
    assert find_rises(orders) == []
    assert len(find_rises(move_to_unknown_id(orders, 0.05, START, get_test_date(27)))) == 1


def test_excluded_days_do_not_count():
    orders = move_to_unknown_id(ORDERS, 0.5, get_test_date(10), get_test_date(13))
    assert (
        find_rises(orders, exclusions=[Exclusion("*", get_test_date(10), get_test_date(13))]) == []
    )


@pytest.mark.parametrize(
    ("column", "code"),
    [("incomplete_rows", "incomplete_rise"), ("blank_amounts", "blank_amount_rise")],
)
def test_blank_values_are_judged_on_the_test_window(column, code):
    is_blank = (ORDERS["location_id"] == LOCATION_IDS[0]) & ORDERS["date"].dt.date.between(
        START, get_test_date(13)
    )
    (rise,) = find_rises(ORDERS.assign(**{column: is_blank.astype(int)}), uses_revenue=True)
    assert (rise.code, rise.start, rise.end) == (code, START, get_test_date(13))
    assert LOCATION_IDS[0] in rise.message


@pytest.mark.parametrize("has_locations", [True, False])
def test_unmatched_test_orders_stop_the_readout(store, has_locations):
    shop = fill_store(store) if has_locations else Shop(store)
    replace_orders(store, move_to_unknown_id(ORDERS, 0.3, START, get_test_date(27)))
    shop.launch()
    expected = (
        f"unmatched_rise: spring: .*30.0% of the test .*{START} to {get_test_date(27)}.* lost"
    )
    with pytest.raises(DataError, match=expected):
        shop.read_out(get_test_date(28))
    assert shop.read_current().empty


def test_a_recent_rise_stops_the_design_and_the_launch(store):
    shop = fill_store(store)
    replace_orders(store, move_to_unknown_id(ORDERS, 0.3, get_test_date(-10), get_test_date(-1)))
    expected = f"match no location.*{get_test_date(-10)} to {get_test_date(-1)}.* lost"
    with pytest.raises(DataError, match=expected):
        run_tasks(store, "geo", START, tasks.extract, tasks.validate, market=make_market())
    with pytest.raises(DataError, match=expected):
        shop.launch(force=False)


def test_a_steady_share_and_an_increase_after_the_test_do_not_stop_the_readout(store):
    shop = fill_store(store)
    replace_orders(
        store,
        add_steady_source(
            move_to_unknown_id(ORDERS, 0.3, get_test_date(28), get_test_date(40)), 100
        ),
    )
    shop.launch()
    shop.read_out(get_test_date(41))
    assert shop.read_current()["lift"].item() == pytest.approx(0, abs=0.04)


def test_blank_amounts_during_a_revenue_test_stop_the_readout(store):
    shop = fill_store(store)
    shop.launch(metric="revenue")
    execute_sql(
        store,
        "update source.daily_orders set revenue = null "
        f"where location_id = '{LOCATION_IDS[0]}' "
        f"and date between '{get_test_date(2)}' and '{get_test_date(15)}'",
    )
    with pytest.raises(
        DataError, match=f"no amount.*{get_test_date(2)} to {get_test_date(15)}.*{LOCATION_IDS[0]}"
    ):
        shop.read_out(get_test_date(28))


def test_a_rise_in_weekly_rows_names_whole_weeks_and_can_be_excluded_by_one_day():
    orders = move_to_unknown_id(ORDERS, 0.5, get_test_date(7), get_test_date(13))
    offsets = pd.to_timedelta((orders["date"] - pd.Timestamp(START)).dt.days % 7, unit="D")
    weekly = orders.groupby([orders["date"] - offsets, "location_id"])["orders"].sum().reset_index()
    (rise,) = find_rises(weekly, period_days=7)
    assert (rise.start, rise.end) == (get_test_date(7), get_test_date(13))
    assert not find_rises(weekly, period_days=7, exclusions=[Exclusion("*", rise.end, rise.end)])
    assert not find_rises(weekly, period_days=7, exclusions=[Exclusion("*", dt.date.min, rise.end)])
