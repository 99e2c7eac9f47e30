"""The geo DAG on weekly rows, for a named metric, one-sided and by groups."""

import datetime as dt
import json

import pandas as pd
import pytest

from geoab_tasks.config.requests import PlanRequest
from geoab_tasks.errors import DataError
from geoab_tasks.experiments.launch import LaunchRequest, prepare_launch
from geoab_tasks.geo.pipeline.planning import run_plan
from geoab_tasks.simulation.markets import simulate_market
from tests.geo.support import run_geo
from tests.support import insert_rows, make_market, run_query

MARKET = simulate_market(24, 280, seed=4, events=False)
WEDNESDAY = dt.date(2024, 10, 9)  # the last row is the week that ends on Sunday the 6th
METRICS = {"net_margin": {"sum": "margin", "money": True}}
STATES = pd.qcut(MARKET.locations["latitude"], 8, labels=[f"<S{index}>" for index in range(8)])


def fill_store(store):
    extras = [json.dumps({"state": state}) for state in STATES]
    insert_rows(
        store, "locations", MARKET.locations.assign(name=MARKET.orders.columns, extras=extras)
    )
    insert_rows(store, "extra_columns", [{"input": "locations", "name": "state"}])
    weekly = MARKET.to_weeks().to_daily()
    margins = [json.dumps({"sum:margin": 3 * orders}) for orders in weekly["orders"]]
    rows = weekly.assign(date=weekly["date"].dt.date, period_days=7, metric_values=margins)
    insert_rows(store, "daily_orders", rows)
    return store


def read_table(store, table):
    return run_query(store, f"select * from geoab.{table}")


@pytest.fixture(scope="module")
def designed(create_store):
    store = fill_store(create_store())
    options = {"metric": "net_margin", "alternative": "less", "cost_per_incremental_unit": 2}
    run_geo(store, WEDNESDAY, report=True, metrics=METRICS, group_by="state", **options)
    return store


def test_a_plan_keeps_groups_whole_and_has_the_mde_of_its_launch(store):
    market = make_market(metrics=METRICS, geo={"group_by": "state"})
    request = PlanRequest(as_of=WEDNESDAY, metric="net_margin", durations_days=[14, 28])
    databases = {"store": fill_store(store), "warehouse": store}
    row = run_plan(request, market, author="ada", **databases).table.iloc[0]
    locations = read_table(store, "geo_design_locations").query("arm != 'excluded'")
    assert set(locations.groupby(["design_id", "group_name"])["arm"].nunique()) == {1}

    launch_request = LaunchRequest(name="autumn", start=dt.date(2024, 10, 14))
    launch = prepare_launch(launch_request, row["design_id"], market, today=WEDNESDAY, **databases)
    assert launch.experiment.split.group_by == "state"
    assert launch.experiment.split.mde == pytest.approx(row["mde"])


def test_weekly_rows_are_published_as_orders_a_day(designed):
    locations = read_table(designed, "current_geo_assignments").set_index("location_id")
    assert locations["daily_orders"].to_dict() == pytest.approx(
        MARKET.orders.tail(91).mean().to_dict()
    )


def test_the_report_plans_whole_weeks_from_the_next_first_day(designed):
    report = read_table(designed, "reports").iloc[0]
    assert "4 weeks can detect a fall of" in report["summary"]
    assert "--start 2024-10-14 --days 28" in report["summary"]
    assert "week by week" in report["html"]
    assert "start_postponed" not in set(read_table(designed, "diagnostics")["code"])


def test_the_metric_and_the_alternative_are_named(designed):
    splits, html = read_table(designed, "current_geo_splits"), read_table(designed, "reports").html
    assert set(zip(splits["metric"], splits["alternative"], strict=True)) == {
        ("net_margin", "less")
    }
    assert list(splits["budget_needed"]) == pytest.approx(list(2 * splits["incremental_needed"]))
    for text in "in lost net_margin", "cannot show a rise", "the level 80%", "below the band":
        assert text in html[0]


def test_every_design_of_both_methods_keeps_groups_whole(designed):
    splits = read_table(designed, "current_geo_splits")
    assert set(zip(splits["method"], splits["group_by"], strict=True)) == {
        ("search", "state"),
        ("zalando", "state"),
    }
    locations = read_table(designed, "geo_design_locations").assign(
        is_test=lambda rows: rows["arm"] == "test"
    )
    assert set(locations["group_name"]) == set(STATES)
    assert (locations.groupby(["design_id", "group_name"])["is_test"].nunique() == 1).all()
    assert set(read_table(designed, "geo_regions")["name"]) <= set(STATES)
    assert "<td>&lt;S0&gt;</td>" in read_table(designed, "reports")["html"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": "2024-10-16"}, "geo.start=2024-10-16 .* Use 2024-10-14 or 2024-10-21"),
        ({"duration_days": 30}, "Use 28 or 35"),
        ({"group_by": "dma"}, "unknown grouping 'dma'. Known: state"),
    ],
)
def test_settings_that_the_data_cannot_meet_are_rejected(designed, settings, message):
    with pytest.raises(DataError, match=message):
        run_geo(designed, WEDNESDAY, **settings)
