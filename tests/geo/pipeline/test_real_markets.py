"""From public files to a published split, with no edit to the settings."""

import pandas as pd

from geoab_tasks import loading
from geoab_tasks.geo.pipeline import tasks
from tests.geo.support import TASKS
from tests.support import make_market, run_query, run_tasks


def assert_each_location_has_one_arm(assignments, directory):
    ids = pd.read_csv(directory / "locations.csv.gz", dtype=str)["location_id"]
    assert sorted(assignments["location_id"]) == sorted(ids)
    assert {"test", "control"} <= set(assignments["arm"]) <= {"test", "control", "excluded"}
    has_reason = assignments["reason"].fillna("") != ""
    assert (has_reason == (assignments["arm"] == "excluded")).all()


def test_restaurants_in_japan_through_the_command_and_the_dag(migrated_geoab, shared_data):
    geoab = migrated_geoab
    directory = shared_data / "recruit"
    geoab("init", "--market", "jp", "--timezone", "Asia/Tokyo")
    geoab("load", "locations", directory / "locations.csv.gz", "--market", "jp")
    geoab("load", "daily-orders", directory / "daily.csv.gz", "--market", "jp")
    output = geoab("run", "geo", "--market", "jp", "--as-of", "2017-04-23")

    assignments = geoab.sql("select * from geoab.current_geo_assignments")
    assert_each_location_has_one_arm(assignments, directory)
    assert assignments["design_id"][0] in output
    assert "rose" in output
    report = (geoab.home / "reports" / "geo-jp-2017-04-23.html").read_text(encoding="utf-8")
    assert "Tōkyō" in report


def test_stations_in_one_city(store, shared_data):
    directory, market = shared_data / "chicago_l", make_market(timezone="America/Chicago")
    daily = pd.read_csv(directory / "daily.csv.gz", dtype={"location_id": str})
    loading.load(store, market, "locations", directory / "locations.csv.gz")
    loading.load(store, market, "daily-orders", daily[daily["date"] >= "2015-06"])
    run_tasks(store, "geo", "2016-08-01", *TASKS, tasks.report, market=market)

    assert_each_location_has_one_arm(
        run_query(store, "select * from geoab.geo_assignments"), directory
    )
    best = run_query(
        store, "select method, min(mde) as mde from geoab.geo_splits group by 1 order by 2"
    )
    assert list(best["method"]) == ["search", "zalando"]
