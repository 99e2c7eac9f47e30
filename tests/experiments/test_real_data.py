"""Real data through the real commands and DAG."""

import pandas as pd
import pytest

from tests.experiments.support import Shop
from tests.support import insert_rows

LIFT = 0.15


def test_a_lift_multiplied_in_after_launch_is_recovered(migrated_geoab, shared_data, tmp_path):
    geoab = migrated_geoab

    def run_in_market(*arguments):
        return geoab(*arguments, "--market", "jp")

    def load(rows):
        rows.to_csv(tmp_path / "daily.csv", index=False)
        run_in_market("load", "daily-orders", tmp_path / "daily.csv")

    daily = pd.read_csv(shared_data / "recruit" / "daily.csv.gz").query("date >= '2016-07-15'")
    run_in_market("init", "--timezone", "Asia/Tokyo")
    run_in_market("load", "locations", shared_data / "recruit" / "locations.csv.gz")
    load(daily.query("date < '2017-02-06'"))
    run_in_market("run", "geo", "--as-of", "2017-02-06")
    design = geoab.sql("select design_id from geoab.current_geo_splits where rank = 1").iloc[0, 0]
    launch = "experiment", "launch", "--days", 28, "--force"
    run_in_market(*launch, "designed", "--start", "2017-02-06", "--design", design)
    run_in_market("export", "csv", "--experiment", "designed")
    designed = pd.read_csv(geoab.home / "exports" / "jp-designed-places.csv")

    external_arms = pd.DataFrame(
        {"location_id": sorted(set(daily["location_id"])), "arm": "control"}
    )
    external_arms.loc[::3, "arm"] = "test"
    external_arms.to_csv(tmp_path / "own.csv", index=False)
    run_in_market(*launch, "own", "--start", "2017-03-13", "--arms", tmp_path / "own.csv")

    for arms, days in (
        (designed, ("2017-02-06", "2017-03-05")),
        (external_arms, ("2017-03-13", "2017-04-09")),
    ):
        is_tested = daily["location_id"].isin(arms.query("arm == 'test'")["location_id"])
        daily["orders"] *= 1 + LIFT * (is_tested & daily["date"].between(*days))
    load(daily.query("date >= '2017-02-06'"))
    output = run_in_market("run", "readout", "--as-of", "2017-04-10")
    for name in "designed", "own":
        assert f"{name} (final): The campaign raised orders by" in output

    results = geoab.sql("select lift_low, lift, lift_high from geoab.current_experiment_results")
    assert len(results) == 2
    for low, lift, high in results.astype(float).to_numpy():
        assert 0 < low < LIFT < high
        assert lift == pytest.approx(LIFT, abs=0.05)
    assert geoab("experiment", "list").count("positive") == 2


def test_the_published_tbr_example(store, shared_data):
    directory = shared_data / "published"
    sales = pd.read_csv(directory / "tbr_sales.csv.gz", dtype={"location_id": str})
    insert_rows(store, "locations", sales[["location_id"]].drop_duplicates())
    insert_rows(store, "daily_orders", sales.drop(columns="cost").assign(revenue=sales["orders"]))
    insert_rows(store, "spend", sales.drop(columns="orders").assign(channel="search"))

    shop, start = Shop(store), pd.Timestamp("2015-02-16").date()
    shop.launch("tbr", directory / "tbr_arms.csv", start=start, days=28, method="tbr")
    shop.read_out("2015-04-08")
    revenue = shop.read_current("revenue").iloc[0]
    assert revenue["incremental"] == pytest.approx(147_337.122, abs=1e-3)
    assert revenue["incremental_spend"] == pytest.approx(50_000)
    assert revenue["iroas"] == pytest.approx(2.946742, abs=1e-6)


def test_a_small_lift_over_christmas_in_stores_without_coordinates(
    migrated_geoab, shared_data, tmp_path
):
    geoab = migrated_geoab

    def run_in_germany(*arguments):
        return geoab(*arguments, "--market", "de")

    def read_out(rows):
        rows[rows["date"] >= start].to_csv(tmp_path / "daily.csv", index=False)
        run_in_germany("load", "daily-orders", tmp_path / "daily.csv")
        return run_in_germany("run", "readout", "--as-of", "2015-01-05")

    def assert_lift_is_recovered():
        query = "select * from geoab.current_experiment_results where metric = 'orders'"
        result = geoab.sql(query).iloc[0]
        assert (result["verdict"], result["is_final"].lower()[0]) == ("positive", "t")
        assert float(result["lift_low"]) < 0.05 < float(result["lift_high"])
        assert float(result["lift"]) == pytest.approx(0.05, abs=0.015)

    directory, start = shared_data / "rossmann", "2014-12-08"
    run_in_germany("init", "--timezone", "Europe/Berlin")
    run_in_germany("load", "locations", directory / "locations.csv.gz")
    run_in_germany("load", "daily-orders", directory / "daily.csv.gz")
    run_in_germany("run", "geo", "--as-of", start)
    splits = "select design_id from geoab.current_geo_splits where is_testable order by rank"
    run_in_germany(
        "experiment", "launch", "xmas", "--start", start, "--design", geoab.sql(splits).iloc[0, 0]
    )

    daily = pd.read_csv(directory / "daily.csv.gz", dtype={"location_id": str})
    arms = geoab.sql("select location_id from geoab.experiment_locations where arm = 'test'")
    is_test = daily["location_id"].isin(arms["location_id"])
    is_treated = is_test & daily["date"].between(start, "2015-01-04")
    daily[["orders", "revenue"]] = daily[["orders", "revenue"]].mul(1 + 0.05 * is_treated, axis=0)
    read_out(daily)
    assert_lift_is_recovered()

    # The test arm's feed is empty for two days, and holds only the mornings for three more.
    loaded_share = pd.Series(1.0, daily.index)
    loaded_share[is_test & daily["date"].between("2014-12-10", "2014-12-11")] = 0
    loaded_share[is_test & daily["date"].between("2014-12-15", "2014-12-17")] = 0.4
    daily[["orders", "revenue"]] = daily[["orders", "revenue"]].mul(loaded_share, axis=0)
    output = read_out(daily)
    assert "xmas (final): The verdict is withheld" in output
    assert "--exclude '*:2014-12-15:2014-12-17'" in output
    run_in_germany(
        "experiment",
        "amend",
        "xmas",
        "--reason",
        "feed gap",
        "--exclude",
        "*:2014-12-15:2014-12-17",
    )
    assert "after a look" in run_in_germany("run", "readout", "--as-of", "2015-01-05")
    assert_lift_is_recovered()
