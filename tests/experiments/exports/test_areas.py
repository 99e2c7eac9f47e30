"""Targeting by region ids, for groups and for locations that are areas, and in waves."""

import datetime as dt
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.exports.google import export_google, read_geotargets
from geoab_tasks.experiments.exports.groups import collapse_groups
from geoab_tasks.experiments.exports.locations import export_csv, export_geojson
from geoab_tasks.experiments.exports.targeting import (
    Targeting,
    add_platform_ids,
    read_experiment_targeting,
)
from tests.experiments.exports.test_targets import GEOTARGETS, build_targeting, run_meta_export
from tests.experiments.support import SPLIT, fill_store, get_test_date
from tests.support import make_market

FIRST, SECOND = dt.date(2026, 10, 5), dt.date(2026, 10, 19)
# Five towns with their own ids. The last is outside the split.
LOCATIONS = pd.DataFrame(
    {
        "location_id": ["p0", "p1", "p2", "p3", "p4"],
        "state": ["Texas", "Texas", "Ohio", "Utah", "Utah"],
        "state_google_id": ["21176", None, "21168", None, "21177"],
        "state_meta_id": ["3886", "3886", "3878", None, "3887"],
    }
)


def build_groups(locations=LOCATIONS, group_by="state", starts=(None,) * 3, **fields):
    town_ids = ["1", "2", "3", "4"]
    arms = build_targeting(
        "ABC", "D", google_id=town_ids, meta_id=town_ids, start_date=[*starts, None]
    )
    groups = collapse_groups(arms.locations, locations, group_by)
    return Targeting("spring", groups, group_by=group_by, **fields)


def run_google_export(directory, targeting, **options):
    """Return each file's types by id, by the file's stem."""
    result = export_google(targeting, directory / "google.csv", campaign="Spring", **options)
    frames = {
        path.stem: pd.read_csv(path, dtype=str, keep_default_na=False) for path in result.paths
    }
    return {stem: rows.set_index("Location ID")["Type"].to_dict() for stem, rows in frames.items()}


def list_keys(*keys):
    return [{"key": key} for key in keys]


def test_groups_are_targeted_and_excluded_by_their_region_ids(tmp_path):
    assert run_google_export(tmp_path, build_groups()) == {
        "google": {"21176": "", "21168": "", "21177": "Negative"}
    }
    (spec,), text = run_meta_export(tmp_path, build_groups())
    assert spec == {
        "geo_locations": {"regions": list_keys("3886", "3878")},
        "excluded_geo_locations": {"regions": list_keys("3887")},
    }
    assert "2 groups" in text
    assert "location expansion" in text


def test_a_go_dark_test_needs_only_the_ids_of_the_groups_that_it_excludes(tmp_path):
    groups = build_groups(LOCATIONS[:4], is_go_dark=True)
    assert run_google_export(tmp_path, groups) == {
        "google": {"21176": "Negative", "21168": "Negative"}
    }
    assert run_meta_export(tmp_path, groups, country="us")[0] == [
        {
            "geo_locations": {"countries": ["US"]},
            "excluded_geo_locations": {"regions": list_keys("3886", "3878")},
        }
    ]


def test_a_group_without_an_id_is_an_error_that_names_the_column(tmp_path):
    groups = build_groups(LOCATIONS[:4])
    with pytest.raises(DataError, match=r"(?s)state_google_id.*--geotargets.*control Utah: unm"):
        run_google_export(tmp_path, groups)
    with pytest.raises(DataError, match="control Utah: it has no state_meta_id"):
        run_meta_export(tmp_path, groups)
    with pytest.raises(DataError, match="3 of the 3 areas"):
        run_meta_export(tmp_path, build_groups(LOCATIONS[["location_id", "state"]]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"state": ["Texas", None, "Ohio", "Utah", "Utah"]}, "no longer have one: p1"),
        ({"state": ["Texas", "Utah", "Ohio", "Utah", "Utah"]}, "several arms.*: Utah"),
        ({"state_meta_id": ["1", "2", "3", "4", "4"]}, "more than one state_meta_id: Texas"),
        ({"state_meta_id": ["1", "1", "4", "4", "4"]}, "Ohio: an area of another arm"),
    ],
)
def test_groups_that_contradict_the_split_are_rejected(tmp_path, changes, message):
    with pytest.raises(DataError, match=message):
        run_meta_export(tmp_path, build_groups(LOCATIONS.assign(**changes)))


def test_a_bare_dma_code_is_not_taken_for_a_region_key(tmp_path):
    locations = LOCATIONS.assign(dma=LOCATIONS["state"], dma_meta_id=LOCATIONS["state_meta_id"])
    with pytest.raises(DataError, match="not like DMA:501"):
        run_meta_export(tmp_path, build_groups(locations, "dma"))
    locations["dma_meta_id"] = "DMA:" + locations["dma_meta_id"]
    (spec,), _ = run_meta_export(tmp_path, build_groups(locations, "dma"))
    assert spec["geo_locations"] == {"geo_markets": list_keys("DMA:3886", "DMA:3878")}


@pytest.mark.parametrize(
    ("names", "keys", "field"),
    [
        (["Texas", "Utah"], ["3886", "3887"], "regions"),
        (["A", "B"], ["DMA:501", "COMSCORE_MARKET:2051"], "geo_markets"),
        (["A", "B"], ["US:94304", "US:00501"], "zips"),
    ],
)
@pytest.mark.parametrize("latitude", [np.nan, [30.0, 40.0]])
def test_locations_that_are_areas_get_no_circle(tmp_path, names, keys, field, latitude):
    targeting = build_targeting(names[:1], names[1:], meta_id=keys, latitude=latitude)
    (spec,), _ = run_meta_export(tmp_path, targeting)
    assert spec["geo_locations"] == {field: list_keys(keys[0])}
    assert spec["excluded_geo_locations"] == {field: list_keys(keys[1])}


def test_states_without_ids_get_no_circle_either(tmp_path):
    with pytest.raises(DataError, match="it has no meta_id"):
        run_meta_export(tmp_path, build_targeting(["Texas"], ["Utah"]))


def test_names_of_both_towns_and_provinces_need_the_location_type(tmp_path):
    targeting = build_targeting(["Ankara"], ["Bursa"], meta_id=["1", "2"])
    with pytest.raises(DataError, match="--location-type"):
        run_meta_export(tmp_path, targeting)
    for location_type, field in ("area", "regions"), ("town", "cities"):
        (spec,), _ = run_meta_export(tmp_path, targeting, location_type=location_type)
        assert list(spec["geo_locations"]) == [field]


def test_each_wave_has_a_file_with_the_waves_that_have_started(tmp_path):
    groups = build_groups(starts=[FIRST, FIRST, SECOND], wave_starts=(FIRST, SECOND))
    assert run_google_export(tmp_path, groups) == {
        f"google-{FIRST}": {"21176": "", "21177": "Negative"},
        f"google-{SECOND}": {"21176": "", "21168": "", "21177": "Negative"},
    }
    (first, second), _ = run_meta_export(tmp_path, groups)
    assert first["geo_locations"]["regions"] == list_keys("3886")
    assert first["excluded_geo_locations"]["regions"] == list_keys("3878", "3887")
    assert second["geo_locations"]["regions"] == list_keys("3886", "3878")

    dark = replace(groups, is_go_dark=True)
    assert run_google_export(tmp_path, dark)[f"google-{FIRST}"] == {"21176": "Negative"}
    specs, _ = run_meta_export(tmp_path, dark, country="us")
    assert [len(spec["excluded_geo_locations"]["regions"]) for spec in specs] == [1, 2]


def test_an_earlier_wave_does_not_reach_a_later_one(tmp_path):
    def build_waves(test, **columns):
        targeting = build_targeting(test, ["Salo"], start_date=[FIRST, SECOND, None], **columns)
        return replace(targeting, wave_starts=(FIRST, SECOND))

    (first, _), _ = run_meta_export(tmp_path, build_waves("AB", latitude=[60, 60.1, 65]))
    assert [circle["radius"] for circle in first["geo_locations"]["custom_locations"]] == [5]

    (tmp_path / "geotargets.csv").write_text(GEOTARGETS)
    targets = read_geotargets(tmp_path / "geotargets.csv", "FI")
    nested = build_waves(["Tavastia Proper", "Hameenlinna"], google_id=["90", "1", "6"])
    with pytest.raises(DataError, match="inside a location of an earlier wave"):
        run_google_export(tmp_path, nested, geotargets=targets)


def test_a_launched_rollout_exports_the_waves_that_run(store, tmp_path):
    shop = fill_store(store)
    starts = {key: get_test_date(7 * (index % 3)) for index, key in enumerate(SPLIT.test_locations)}
    arms = SPLIT.to_frame()[["location_id", "arm"]]
    arms.assign(start=arms["location_id"].map(starts)).to_csv(tmp_path / "arms.csv", index=False)
    shop.launch("waves", tmp_path / "arms.csv", start=None)

    targeting = read_experiment_targeting(store, "fi", "waves")
    expected = {key: str(start) for key, start in starts.items()}
    rows = pd.read_csv(export_csv(targeting, tmp_path / "places.csv").paths[0], dtype=str)
    assert rows.set_index("location_id")["start_date"].dropna().to_dict() == expected
    path = export_geojson(targeting, tmp_path / "places.geojson").paths[0]
    properties = [feature["properties"] for feature in json.loads(path.read_text())["features"]]
    assert {row["location_id"]: row["start_date"] for row in properties} == (
        dict.fromkeys(SPLIT.control_locations) | expected
    )

    registry.stop_experiment(store, "fi", "waves", last_day=get_test_date(10))
    stopped = read_experiment_targeting(store, "fi", "waves")
    specs, _ = run_meta_export(
        tmp_path, add_platform_ids(stopped, make_market(), store=store, warehouse=store)
    )
    assert [len(spec["geo_locations"]["custom_locations"]) for spec in specs] == [3, 6]
