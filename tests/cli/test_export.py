"""`geoab export`, from files with groupings to the ad platforms' files."""

import json

import pandas as pd

from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(24, 140, seed=1, events=False)
AS_OF = MARKET.get_date(133)


def test_a_design_by_state_is_exported_by_its_region_ids(migrated_geoab, tmp_path):
    geoab = migrated_geoab
    states = pd.Series(range(24)) % 12
    MARKET.locations.assign(
        name=MARKET.locations["location_id"],
        state="S" + states.astype(str),
        state_google_id=21100 + states,
        state_meta_id=3800 + states,
    ).to_csv(tmp_path / "locations.csv", index=False)
    MARKET.to_daily().to_csv(tmp_path / "daily.csv", index=False)
    geoab("init", "--market", "fi", "--timezone", "Europe/Helsinki")
    geoab("load", "locations", tmp_path / "locations.csv", "--market", "fi")
    geoab("load", "daily-orders", tmp_path / "daily.csv", "--market", "fi")
    with (geoab.home / "geoab.toml").open("a") as config:
        config.write('\n[markets.fi.geo]\ngroup_by = "state"\nmin_separation_km = 0\n')
    geoab("plan", "--days", 28, "--market", "fi", f"--as-of={AS_OF}")
    design_id = geoab.sql("select design_id from geoab.geo_designs")["design_id"][0]
    geoab(
        "experiment",
        "launch",
        "x",
        "--market",
        "fi",
        "--design",
        design_id,
        "--start",
        AS_OF,
        "--force",
    )
    test_ids = geoab.sql("select location_id from geoab.experiment_locations where arm = 'test'")
    expected = set(states[MARKET.locations["location_id"].isin(test_ids["location_id"])])

    geoab("export", "google", "--market", "fi", "--design", design_id, "-o", tmp_path / "g.csv")
    rows = pd.read_csv(tmp_path / "g.csv")
    assert set(rows.loc[rows["Type"].isna(), "Location ID"] - 21100) == expected
    geoab("export", "meta", "--market", "fi", "--experiment", "x", "-o", tmp_path / "m.json")
    regions = json.loads((tmp_path / "m.json").read_text())["geo_locations"]["regions"]
    assert {int(region["key"]) - 3800 for region in regions} == expected

    options = "--format", "pymc-marketing", "--period", "day", "--rename", "TV=tv_spend"
    assert "no readout yet" in geoab(
        "export", "calibration", "--market", "fi", *options, fails=True
    )
