"""Lift by customer segment, from orders in a warehouse that knows nothing of the segments."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.experiments.exports.tables import export_segments
from geoab_tasks.experiments.launch import LaunchRequest, launch_experiment
from geoab_tasks.experiments.pipeline import tasks
from geoab_tasks.experiments.pipeline.artifacts import SEGMENT_ORDERS
from geoab_tasks.geo import Split
from geoab_tasks.geo.pipeline import segment_orders
from geoab_tasks.geo.pipeline import tasks as design
from geoab_tasks.geo.pipeline.artifacts import SEGMENT_MIX
from geoab_tasks.runs.publish import open_partition
from geoab_tasks.warehouse.copy import write_frame
from geoab_tasks.warehouse.erasure import erase
from tests.support import execute_sql, insert_rows, make_market, run_query, run_tasks

LOCATION_IDS = [f"p{number}" for number in range(10)]
SPLIT = Split.from_locations(test=LOCATION_IDS[:4], control=LOCATION_IDS[4:])
FROZEN_ON, START, AS_OF = dt.date(2026, 5, 25), dt.date(2026, 6, 1), dt.date(2026, 6, 29)
LIFTS = {"=Bargain": 0.5, "<b>Loyal": 0.0, "New customers": 0.0, "Guests": 0.0}
MARKET = make_market(sources={"orders": {"table": "shop_orders"}})


def simulate_orders():
    """Customers arrive all the time, and each one who came before FROZEN_ON has a segment."""
    random, dates = np.random.default_rng(0), pd.date_range(end="2026-06-28", periods=200)
    day = np.repeat(np.arange(len(dates)), 300)
    newest = 3000 + 40 * day
    is_first_order = random.random(len(day)) < 0.13
    user = np.where(
        is_first_order, newest + random.integers(0, 40, len(day)), random.integers(0, newest)
    )
    orders = pd.DataFrame(
        {
            "location_id": np.take(LOCATION_IDS, user // 2 % len(LOCATION_IDS)),
            "ordered_at": dates[day].tz_localize("UTC") + pd.Timedelta(hours=12),
            "user_id": pd.Series(user).map("u{}".format).mask(random.random(len(day)) < 0.1),
            "segment_id": 1 + user % 2,
        }
    )
    early = orders[dates[day].date < FROZEN_ON]
    members = early[["user_id", "segment_id"]].dropna().drop_duplicates()
    is_treated = orders["location_id"].isin(SPLIT.test_locations) & (dates[day].date >= START)
    is_moved = orders["user_id"].isin(members.query("segment_id == 1")["user_id"])
    extra = orders[is_treated & is_moved].sample(frac=LIFTS["=Bargain"], random_state=0)
    orders = pd.concat([orders, extra], ignore_index=True).drop(columns="segment_id")
    return orders.reset_index(names="order_id"), members


def publish_segments(store, as_of, members):
    def publish(run):
        execute_sql(store, "update geoab.extractions set is_valid = true")
        names = pd.DataFrame({"segment_id": [1, 2], "name": list(LIFTS)[:2]})
        with open_partition(run) as partition:
            partition.replace("segments", names.assign(customers=1, revenue=1, customer_share=0.5))
            partition.replace("segment_assignments", members)
            lapsed = pd.DataFrame({"user_id": ["gone"], "reason": "inactive"})
            partition.replace("segment_exclusions", lapsed)

    run_tasks(store, "segments", as_of, lambda run, sources: None, publish)


@pytest.fixture(scope="module")
def stores(create_store):
    store, warehouse = create_store(), create_store()
    orders, members = simulate_orders()
    execute_sql(
        warehouse,
        "create table shop_orders "
        "(order_id text, location_id text, ordered_at timestamptz, user_id text)",
    )
    with warehouse.begin() as connection:
        write_frame(connection, "public", "shop_orders", orders)
    locations = {"location_id": LOCATION_IDS, "latitude": 60.0, "longitude": np.arange(10.0)}
    insert_rows(store, "locations", locations)

    # The run from after the start has seen the campaign, so it must not be the one that is frozen.
    publish_segments(store, FROZEN_ON, members)
    publish_segments(store, AS_OF, members.assign(segment_id=3 - members["segment_id"]))
    request = LaunchRequest(name="june", start=START, force=True)
    launch_experiment(request, SPLIT, MARKET, today=AS_OF, store=store, warehouse=warehouse)
    return store, warehouse


def run_pipeline(stores, pipeline, as_of, *sequence):
    return run_tasks(stores[0], pipeline, as_of, *sequence, market=MARKET, warehouse=stores[1])


def test_the_planted_lift_is_found_in_its_segment_alone(stores):
    sequence = tasks.extract, tasks.validate, tasks.measure, tasks.publish, tasks.report
    run_pipeline(stores, "readout", AS_OF, *sequence)
    results = run_query(stores[0], "select * from geoab.current_experiment_segment_results")
    results = results.set_index("name").loc[list(LIFTS)]
    assert (results["lift_low"] < pd.Series(LIFTS)).all()
    assert (results["lift_high"] > pd.Series(LIFTS)).all()
    assert (results["p_value"] < 0.1).tolist() == [True, False, False, False]

    whole = run_query(stores[0], "select observed, basis from geoab.current_experiment_results")
    assert (results["observed"].sum(), "gross") == tuple(whole.iloc[0])
    summary, html = run_query(stores[0], "select summary, html from geoab.reports").iloc[0]
    assert "The effect differs by customer segment" in summary
    assert "<b>Loyal" not in html
    assert "&lt;b&gt;Loyal" in html


def test_reading_in_parts_gives_the_same_totals(stores, monkeypatch):
    whole = run_pipeline(stores, "readout", AS_OF, tasks.extract).read_frame(
        SEGMENT_ORDERS.with_key("june")
    )
    monkeypatch.setattr(segment_orders, "ORDERS_PER_READ", 14_000)
    assert (
        run_pipeline(stores, "readout", AS_OF, tasks.extract)
        .read_frame(SEGMENT_ORDERS.with_key("june"))
        .equals(whole)
    )


def test_a_design_gets_each_location_s_mix_of_segments(stores):
    mix = run_pipeline(stores, "geo", FROZEN_ON, design.extract).read_frame(SEGMENT_MIX)
    assert len(mix) == 2 * len(LOCATION_IDS)
    assert mix["volume"].sum() == pytest.approx(91 * 300 * 0.9, rel=0.02)


def test_the_segment_list_is_private_and_safe_in_a_spreadsheet(stores, tmp_path):
    (path,) = export_segments(stores[0], "fi", tmp_path / "crm.csv").paths
    rows = pd.read_csv(path)
    assert set(rows["segment"]) == {"'=Bargain", "<b>Loyal"}
    assert set(rows["as_of"]) == {str(AS_OF)}
    assert path.stat().st_mode & 0o077 == 0


def test_erase_reaches_the_frozen_membership(stores):
    removed = erase(stores[0], ["u10", "gone"])
    assert removed["geoab.experiment_members"] == 2
    assert run_query(
        stores[0], "select * from geoab.experiment_members where user_id = 'u10'"
    ).empty
