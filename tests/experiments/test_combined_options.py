"""Weekly rows, groups, waves, a named metric, one side and `auto` in one experiment."""

import json

import pandas as pd
import pytest

from geoab_tasks.experiments.exports.calibration.models import export_model_calibration
from geoab_tasks.experiments.exports.meta import export_meta
from geoab_tasks.experiments.exports.targeting import add_platform_ids, read_experiment_targeting
from geoab_tasks.geo.pipeline.launched import read_experiments
from geoab_tasks.loading import LoadOptions, load
from geoab_tasks.runs.withdrawal import withdraw_runs
from geoab_tasks.warehouse.archives import open_archive
from geoab_tasks.warehouse.backup import write_backup
from geoab_tasks.warehouse.restore import restore_backup
from tests.experiments.support import LOCATION_IDS, MARKET, Shop, get_test_date
from tests.support import make_market

SETTINGS = {"metrics": {"margin": {"sum": "margin", "money": True}}}
STATES = pd.Series([f"s{index % 8}" for index in range(len(LOCATION_IDS))], LOCATION_IDS)
START_OFFSETS = {"s0": 0, "s1": 7, "s2": 14}
LIFT = -0.2
WEEKLY_COST = 700.0


def mask_dark(rows):
    """Mask the rows, dated by a week's last day, in which the channel is off."""
    offsets = (rows["date"] - pd.Timestamp(get_test_date(6))).dt.days
    return (offsets >= rows["location_id"].map(STATES).map(START_OFFSETS)) & (offsets < 35)


def load_market(store, market):
    """Return the planted change in margin."""
    states = STATES.to_numpy()
    meta_ids = [state.replace("s", "10") for state in states]
    locations = MARKET.locations.assign(name=LOCATION_IDS, state=states, state_meta_id=meta_ids)
    load(store, market, "locations", locations)
    weeks = MARKET.to_weeks().to_daily()
    weeks["date"] += pd.Timedelta(days=6)
    is_dark, options = mask_dark(weeks), LoadOptions(period="week-ending")
    changes = weeks["orders"] * 9 * LIFT * is_dark
    load(store, market, "daily-orders", weeks.assign(margin=weeks["orders"] * 9 + changes), options)
    spend = weeks[["date", "location_id"]].assign(channel="tv", cost=WEEKLY_COST * ~is_dark)
    load(store, market, "spend", spend, options)
    return changes.sum()


def test_a_staggered_go_dark_by_state_is_measured_exported_and_restored(store, tmp_path):
    market, shop = make_market(**SETTINGS), Shop(store)
    databases = {"store": store, "warehouse": store}
    margin_change = load_market(store, market)
    arms = pd.DataFrame({"state": STATES.unique()})
    arms["start"] = arms["state"].map({k: get_test_date(v) for k, v in START_OFFSETS.items()})
    arms["arm"] = arms["start"].notna().map({True: "test", False: "control"})
    arms.to_csv(tmp_path / "arms.csv", index=False)
    options = {"metric": "margin", "alternative": "less", "test_type": "go-dark", "method": "auto"}
    launch = shop.launch(
        arms=tmp_path / "arms.csv", days=35, cooldown_days=7, settings=SETTINGS, **options
    )
    shop.read_out(get_test_date(42), report=True, **SETTINGS)

    result, spend_change = shop.read_current("margin").iloc[0], -3 * (5 + 4 + 3) * WEEKLY_COST
    assert (result["verdict"], result["is_final"]) == ("negative", True)
    assert result["lift"] == pytest.approx(LIFT, abs=0.03)
    assert result["incremental_spend"] == pytest.approx(spend_change)
    assert result["iroas"] == pytest.approx(margin_change / spend_change, rel=0.2)

    export_model_calibration(market, tmp_path / "lifts.csv", "pymc-marketing", **databases)
    row = pd.read_csv(tmp_path / "lifts.csv").iloc[0]
    market_cost = len(LOCATION_IDS) * WEEKLY_COST
    assert [row["x"], row["delta_x"]] == pytest.approx([market_cost, -market_cost])

    targeting = read_experiment_targeting(store, "fi", "spring")
    targeting = add_platform_ids(targeting, market, **databases)
    paths = export_meta(targeting, tmp_path / "meta.json", radius_km=20, country="FI").paths
    specs = [json.loads(path.read_text()) for path in paths]
    assert [len(spec["excluded_geo_locations"]["regions"]) for spec in specs] == [1, 2, 3]

    write_backup(store, tmp_path / "backup.zip")
    withdraw_runs(store, "readout", market, str(get_test_date(42)), author="analyst", reason="late")
    assert shop.read_table("current_experiment_location_results").empty
    with open_archive(tmp_path / "backup.zip") as archive:
        restore_backup(store, archive, replace=True)
    assert len(shop.read_table("current_experiment_location_results", "metric = 'margin'")) == 9
    with store.connect() as connection:
        assert read_experiments(connection, "fi") == [launch.experiment]
