"""A market without coordinates, or without locations, from design to export."""

import numpy as np
import pytest

from geoab_tasks import geo
from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.locations import export_csv, export_geojson
from geoab_tasks.experiments.exports.targeting import read_experiment_targeting
from geoab_tasks.geo.pipeline import tasks
from tests.experiments.support import (
    FIRST_ROW,
    LOCATION_IDS,
    MARKET,
    START,
    Shop,
    build_daily,
    get_test_date,
)
from tests.geo.support import run_geo
from tests.support import execute_sql, insert_rows, make_market, run_query, run_tasks

DAILY = MARKET.to_daily(FIRST_ROW)


def insert_orders(store, rows):
    execute_sql(store, "truncate source.daily_orders")
    insert_rows(store, "daily_orders", rows.assign(date=rows["date"].dt.date))


def test_each_location_is_a_region_and_none_is_excluded():
    split = geo.design_split(DAILY, None)
    assert (split.k, split.excluded, split.min_separation_km) == (len(LOCATION_IDS), {}, 0)
    assert any("Each location is a region" in caveat for caveat in split.caveats)
    partial = MARKET.locations.copy()
    partial.loc[3:, "latitude"] = np.nan
    for locations in (MARKET.locations[["location_id"]], partial):
        assert geo.design_split(DAILY, locations, min_separation_km=0) == split
    assert geo.assess_split(DAILY, split, partial).spillover is None


@pytest.mark.parametrize("option", ["min_separation_km", "k"])
def test_a_spatial_option_is_rejected(option):
    with pytest.raises(DataError, match=f"{option} = 5 .*coordinates"):
        geo.design_split(DAILY, None, **{option: 5})


def test_a_market_without_locations_runs_from_design_to_export(store, tmp_path):
    insert_orders(store, build_daily())
    run_geo(store, START, report=True, designs=1)
    html = run_query(store, "select html from geoab.reports")["html"].item()
    assert "Each location is a region" in html
    assert "Geographic clusters" not in html

    shop = Shop(store)
    design_id = shop.read_table("current_geo_splits")["design_id"].item()
    split = shop.launch(arms=design_id).experiment.split
    insert_orders(store, build_daily(0.2, split.test_locations))
    shop.read_out(get_test_date(28), report=True)
    assert shop.read_current()["lift"].item() == pytest.approx(0.2, abs=0.05)

    targeting = read_experiment_targeting(store, "fi", "spring")
    assert export_csv(targeting, tmp_path / "arms.csv").content == f"{len(LOCATION_IDS)} locations"
    with pytest.raises(DataError, match="needs coordinates"):
        export_geojson(targeting, tmp_path / "arms.geojson")


def test_a_mapped_table_may_lack_coordinates_but_the_zalando_method_needs_them(store):
    insert_orders(store, build_daily())
    execute_sql(
        store,
        "create table stores as "
        "select distinct location_id, location_id as name from source.daily_orders",
    )
    market = make_market(geo={"method": "zalando"}, sources={"locations": {"table": "stores"}})
    with pytest.raises(DataError, match='method = "zalando"'):
        run_tasks(store, "geo", START, tasks.extract, tasks.cluster, market=market)
