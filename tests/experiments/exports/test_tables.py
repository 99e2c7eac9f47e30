"""Exports that read the results store."""

import json

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.calibration.summary import export_calibration
from geoab_tasks.experiments.exports.tables import export_table
from geoab_tasks.experiments.exports.targeting import add_platform_ids, read_experiment_targeting
from geoab_tasks.experiments.reporting.listing import list_experiments
from geoab_tasks.geo import Split
from geoab_tasks.reports.page import get_template_environment
from tests.experiments.support import LOCATION_IDS, SPLIT, START, fill_store, get_test_date
from tests.support import execute_sql, insert_rows, make_market


@pytest.fixture(scope="module")
def shop(create_store):
    """A finished test that found nothing, and a running one of two cells whose spend is unknown."""
    shop = fill_store(create_store(), names={LOCATION_IDS[0]: "=SUM(A1)"})
    days = pd.DataFrame({"date": [get_test_date(number) for number in range(28)], "channel": "@tv"})
    costs = pd.DataFrame({"location_id": SPLIT.test_locations, "cost": 50.0})
    insert_rows(shop.store, "spend", days.merge(costs, how="cross"))
    shop.launch(channel="@tv")
    cells = Split.from_locations(
        test=[LOCATION_IDS[:4], LOCATION_IDS[4:8]], control=LOCATION_IDS[8:]
    )
    shop.launch("cells", cells, start=get_test_date(30))
    shop.read_out(get_test_date(20))
    shop.read_out(get_test_date(33), report=True)
    return shop


def test_the_calibration_table_has_null_and_interim_results_too(shop, tmp_path):
    written = export_calibration(shop.store, "fi", tmp_path / "mmm.csv")
    rows = pd.read_csv(written.paths[0]).query("metric == 'revenue'")
    assert rows[["experiment", "cell", "status"]].to_numpy().tolist() == [
        ["spring", 1, "final"],
        ["cells", 1, "interim"],
        ["cells", 2, "interim"],
    ]
    spring = rows.iloc[0]
    assert (spring["start_date"], spring["end_date"]) == (str(START), str(get_test_date(27)))
    assert (spring["channel"], spring["incremental_spend"]) == ("'@tv", 28 * 8 * 50)
    assert tuple(json.loads(spring["places"])) == SPLIT.test_locations
    assert 0 < spring["iroas_standard_error"] < spring["iroas_high"] - spring["iroas"]
    assert spring["iroas_low"] < 0 < spring["iroas_high"]
    assert rows["incremental_spend"].iloc[1:].isna().all()
    assert "cells has no iROAS" in written.text


@pytest.mark.parametrize("table", ["experiment_days", "current_experiment_results", "experiments"])
def test_a_table_goes_to_parquet_whole(shop, tmp_path, table):
    export_table(shop.store, "fi", table, tmp_path / "table.parquet")
    rows, expected = pd.read_parquet(tmp_path / "table.parquet"), shop.read_table(table)
    assert (list(rows), len(rows)) == (list(expected), len(expected))


def test_a_csv_suffix_gives_escaped_csv_with_one_header(shop, tmp_path):
    path = tmp_path / "table.CSV"
    export_table(shop.store, "fi", "experiment_days", path)
    rows, expected = pd.read_csv(path), shop.read_table("experiment_days")
    assert (list(rows), len(rows)) == (list(expected), len(expected))
    assert rows["as_of"].nunique() == 2
    export_table(shop.store, "fi", "experiment_locations", path)
    rows = pd.read_csv(path, dtype=str)
    assert "'=SUM(A1)" in set(rows["name"])
    assert set(rows["cell"].dropna()) == {"1", "2"}


def test_a_suffix_of_another_format_is_rejected(shop, tmp_path):
    with pytest.raises(DataError, match=r"ends in \.parquet or \.csv"):
        export_table(shop.store, "fi", "experiments", tmp_path / "table.xlsx")
    with pytest.raises(DataError, match=r"ends in \.csv"):
        export_calibration(shop.store, "fi", tmp_path / "mmm.parquet")
    assert not list(tmp_path.iterdir())


def test_parquet_takes_one_date_of_one_market(shop, tmp_path):
    path = tmp_path / "results.parquet"
    export_table(shop.store, "fi", "experiment_results", path, as_of=get_test_date(20))
    assert set(pd.read_parquet(path)["as_of"]) == {get_test_date(20)}
    export_table(shop.store, "se", "experiment_results", path)
    assert pd.read_parquet(path).empty
    for table in "site_secret", "staging", "runs; select 1":
        with pytest.raises(DataError, match="unknown table"):
            export_table(shop.store, "fi", table, path)
    with pytest.raises(DataError, match="cannot be written"):
        export_table(shop.store, "fi", "runs", path / "inside")


def test_targeting_has_the_frozen_locations_and_today_s_platform_ids(shop):
    execute_sql(shop.store, "update source.locations set name = 'Renamed', google_id = '1'")
    frozen = read_experiment_targeting(shop.store, "fi", "spring")
    locations = add_platform_ids(
        frozen, make_market(), store=shop.store, warehouse=shop.store
    ).locations
    first = locations.iloc[0]
    assert (first["name"], first["arm"], first["google_id"]) == ("=SUM(A1)", "test", "1")
    assert locations["meta_id"].isna().all()


def test_a_withheld_experiment_has_no_calibration_row_and_no_lift_in_the_overview(store, tmp_path):
    shop = fill_store(store, lift=0.2)
    shop.launch()
    shop.read_out(get_test_date(28))
    # The planned metric alone is withheld; `replica` suspends the write-once triggers.
    execute_sql(
        store,
        "set local session_replication_role = replica;"
        "update geoab.experiment_results set verdict = 'withheld' where metric = 'orders'",
    )
    with pytest.raises(DataError, match="withheld: spring"):
        export_calibration(store, "fi", tmp_path / "mmm.csv")

    with store.connect() as connection:
        rows = list_experiments(connection, make_market(), get_test_date(28))
    environment = get_template_environment("geoab_tasks.orchestration.ui")
    answers = environment.get_template("results/rows.html").make_module(
        {"market_url": lambda *segments: "/".join(segments)}
    )
    html = answers.experiment_rows("fi", rows)
    assert "withheld" in html.lower()
    assert "%" not in html
    diagnostic = {"severity": "blocking", "experiment": "spring", "message": "<b>"}
    assert "&lt;b&gt;" in environment.get_template("runs.html").module.diagnostic(diagnostic)
