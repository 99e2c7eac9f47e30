"""Pooling the repeated tests of a channel."""

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.amendments import amend_experiment
from geoab_tasks.experiments.pooling import pool_channel, pool_metrics, read_channel_results
from geoab_tasks.experiments.reporting.pooled import format_pool
from geoab_tasks.geo.data.split import Exclusion
from geoab_tasks.geo.design.experiment import Amendment
from tests.experiments.support import MARKET, SPLIT, Shop, get_test_date
from tests.support import insert_rows

VALID_RESULT = {
    "channel": "tv",
    "test_type": "hold-back",
    "start_date": get_test_date(0),
    "metric": "orders",
    "metric_definition": None,
    "is_money": False,
    "is_final": True,
    "verdict": "positive",
    "lift": 0.25,
    "lift_low": 0.2,
    "lift_high": 0.3,
    "standard_error": 0.02,
    "degrees_of_freedom": 20.0,
    "iroas": None,
    "iroas_standard_error": None,
    "was_stopped": False,
    "was_forced": False,
    "is_outdated": False,
}


def build_results(**changes_by_name):
    return pd.DataFrame(
        VALID_RESULT | changes | {"experiment": name} for name, changes in changes_by_name.items()
    )


def test_only_final_valid_results_of_one_definition_are_pooled():
    omitted = {
        "interim": {"is_final": False},
        "withheld": {"verdict": "withheld"},
        "stopped": {"was_stopped": True},
        "old": {"standard_error": None},
        "redefined": {"metric_definition": "sum:other"},
    }
    results = build_results(
        **omitted,
        radio={"channel": "radio"},
        revenue={"metric": "revenue"},
        valid={"channel": "TV"},
    )
    pool = pool_channel(results, "tv", "orders", 0.1)
    assert (list(pool.tests["experiment"]), list(pool.omitted)) == (["valid"], list(omitted))
    assert "stopped is left out: it was stopped early" in format_pool(pool, "€")
    assert "No test of tv" in format_pool(pool_channel(results[:2], "tv", "orders", 0.1), "€")
    for channel, metric, message in (
        ("radi", None, "mean 'radio'"),
        ("tv", "order", "mean 'orders'"),
    ):
        with pytest.raises(DataError, match=message):
            pool_metrics(results, channel, metric, 0.1)


def test_a_hold_back_and_a_go_dark_pool_to_the_channel_s_effect(store):
    """With the channel, orders are 25% higher, so without it they are 20% lower."""
    test_ids = SPLIT.test_locations
    rows = (
        MARKET.apply_lift(test_ids, 0.25, 182, 196).apply_lift(test_ids, -0.2, 231, 245).to_daily()
    )
    insert_rows(store, "locations", MARKET.locations)
    insert_rows(store, "daily_orders", rows.assign(date=rows["date"].dt.date))
    spend = [
        (get_test_date(offset), key, "tv", 100.0 * (offset < 49))
        for offset in range(63)
        for key in test_ids
    ]
    insert_rows(
        store, "spend", pd.DataFrame(spend, columns=["date", "location_id", "channel", "cost"])
    )
    shop = Shop(store)
    shop.launch("on", days=14, channel="tv")
    shop.launch("off", start=get_test_date(49), days=14, channel="TV", test_type="go-dark")
    shop.read_out(get_test_date(63), report=True)

    with store.connect() as connection:
        (pool,) = pool_metrics(read_channel_results(connection, "fi"), "tv", None, 0.1)
        assert read_channel_results(connection, "fi", get_test_date(62)).empty
    assert np.expm1(pool.log_lift.estimate) == pytest.approx(0.25, abs=0.04)
    assert (pool.tests["effect_low"] < pool.tests["effect"]).all()
    returns = shop.read_current()["iroas"]
    assert 0 < returns.min() < pool.iroas.estimate < returns.max()
    assert "Over 2 tests, the lift of tv in orders is +2" in shop.read_report()[1]

    outage = (Exclusion("*", get_test_date(2), get_test_date(5)),)
    amend_experiment(store, "fi", "on", Amendment("outage", "analyst", outage))
    with store.connect() as connection:
        pool = pool_channel(read_channel_results(connection, "fi"), "tv", "orders", 0.1)
    assert pool.omitted == {"on": "it was amended after its latest readout"}
