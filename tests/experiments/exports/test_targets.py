"""The files for ad platforms, spreadsheets and map tools."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.google import export_google, read_geotargets
from geoab_tasks.experiments.exports.locations import export_csv, export_geojson
from geoab_tasks.experiments.exports.meta import export_meta
from geoab_tasks.experiments.exports.targeting import Targeting, add_platform_ids
from geoab_tasks.geo.data.distances import find_nearest, to_unit_vectors
from geoab_tasks.output import escape_formulas
from tests.support import insert_rows, make_market

# In the layout of Google's file, with made-up ids.
GEOTARGETS = """\
Criteria ID,Name,Canonical Name,Parent ID,Country Code,Target Type,Status
1,Hameenlinna,"Hameenlinna,Tavastia Proper,Finland",90,FI,City,Active
2,Oulu,"Oulu,North Ostrobothnia,Finland",91,FI,City,Active
3,Oulu,"Oulu,North Ostrobothnia,Finland",91,FI,Municipality,Active
4,Koski,"Koski,Southwest Finland,Finland",92,FI,City,Active
5,Koski,"Koski,Tavastia Proper,Finland",90,FI,City,Active
6,Salo,"Salo,Southwest Finland,Finland",92,FI,City,Active
7,Salo,"Salo,Lombardy,Italy",93,IT,City,Active
8,Nastola,"Nastola,Finland",94,FI,City,Removal Planned
90,Tavastia Proper,"Tavastia Proper,Finland",94,FI,Region,Active
"""


def build_targeting(test, control, *, is_go_dark=False, **columns):
    """Locations by name, a degree of latitude apart unless `columns` say otherwise."""
    names = [*test, *control]
    locations = {
        "location_id": [f"p{number}" for number in range(len(names))],
        "name": names,
        "latitude": np.arange(len(names), dtype=float),
        "longitude": 25.0,
        "arm": ["test"] * len(test) + ["control"] * len(control),
        "cell": [1] * len(test) + [None] * len(control),
        "google_id": None,
        "meta_id": None,
    }
    kinds = {"cell": "Int64", "google_id": "str", "meta_id": "str"}
    return Targeting("spring", pd.DataFrame(locations | columns).astype(kinds), is_go_dark)


@pytest.fixture
def run_google_export(tmp_path):
    (tmp_path / "geotargets.csv").write_text(GEOTARGETS)

    def run_google_export(locations, country="fi", **options):
        options.setdefault("campaign", "Spring")
        targets = read_geotargets(tmp_path / "geotargets.csv", country)
        written = export_google(locations, tmp_path / "google.csv", geotargets=targets, **options)
        rows = pd.read_csv(written.paths[0], dtype=str, keep_default_na=False)
        return rows, written.text

    return run_google_export


def run_meta_export(directory, locations, radius_km=20, **options):
    written = export_meta(locations, directory / "meta.json", radius_km=radius_km, **options)
    return [json.loads(path.read_text()) for path in written.paths], written.text


def test_google_targets_the_test_group_and_lists_the_controls_that_it_cannot_match(
    run_google_export,
):
    rows, text = run_google_export(build_targeting(["Hämeenlinna", "OULU"], ["Salo", "Nastola"]))
    assert list(rows) == ["Campaign", "Location ID", "Location", "Type"]
    assert rows[["Location ID", "Type"]].to_numpy().tolist() == [
        ["1", ""],
        ["2", ""],
        ["6", "Negative"],
    ]
    assert "(Nastola): unmatched" in text


@pytest.mark.parametrize("is_go_dark", [False, True])
def test_google_refuses_a_file_that_lacks_a_test_location(run_google_export, tmp_path, is_go_dark):
    with pytest.raises(DataError, match=r"2 of the 3 test locations.*google_id") as error:
        run_google_export(
            build_targeting(["OULU", "Koski", "Nastola"], ["Salo"], is_go_dark=is_go_dark)
        )
    assert "(Koski): ambiguous: 4 Koski,Southwest Finland,Finland (City) or 5" in str(error.value)
    assert "(Nastola): unmatched" in str(error.value)
    assert not (tmp_path / "google.csv").exists()


def test_meta_refuses_circles_that_differ_from_the_arms(tmp_path):
    with pytest.raises(DataError, match="1 of the 2 test locations"):
        run_meta_export(tmp_path, build_targeting("AB", "C", latitude=[50.0, 60.0, 60.01]))
    with pytest.raises(DataError, match="C must stay outside"):
        run_meta_export(tmp_path, build_targeting("A", "BC", latitude=[50.0, 60.0, np.nan]))
    assert not list(tmp_path.iterdir())


def test_a_go_dark_circle_stays_clear_of_a_buffer(store, tmp_path):
    locations = {"location_id": ["p0", "p1", "buffer"], "latitude": [0, 1, 0.1], "longitude": 25.0}
    insert_rows(store, "locations", locations)
    arms = build_targeting("A", "B").locations.drop(columns=["google_id", "meta_id"])
    dark = add_platform_ids(
        Targeting("spring", arms, True), make_market(), store=store, warehouse=store
    )
    (spec,), _ = run_meta_export(tmp_path, dark, country="fi")
    assert [circle["radius"] for circle in spec["excluded_geo_locations"]["custom_locations"]] == [
        5
    ]


def test_google_takes_a_location_s_own_id_or_its_region_to_settle_a_name(run_google_export):
    locations = build_targeting(
        ["Koski", "Koski, Tavastia Proper"], ["Salo"], google_id=["4", None, None]
    )
    assert run_google_export(locations)[0]["Location ID"].tolist() == ["4", "5", "6"]


def test_google_leaves_out_rows_that_would_undo_each_other(run_google_export):
    ids = [None, None, "77", None, "77", "90"]
    with pytest.raises(DataError, match=r"(?s)another location's name matches 6.*in both arms"):
        run_google_export(
            build_targeting(["Hämeenlinna", "Salo", "A"], ["Salo", "B", "C"], google_id=ids)
        )
    rows, text = run_google_export(build_targeting(["Hämeenlinna"], ["C"], google_id=[None, "90"]))
    assert rows["Location ID"].tolist() == ["1"]
    assert "(C): to exclude it would exclude a target" in text


def test_a_go_dark_test_excludes_the_test_group(run_google_export, tmp_path):
    locations = build_targeting(["Oulu"], ["Salo"], is_go_dark=True)
    assert run_google_export(locations)[0].set_index("Location ID")["Type"].to_dict() == {
        "2": "Negative"
    }
    with pytest.raises(DataError, match="--country"):
        run_meta_export(tmp_path, locations)
    (spec,), _ = run_meta_export(tmp_path, locations, country="fi")
    assert spec["geo_locations"] == {"countries": ["FI"]}
    assert spec["excluded_geo_locations"]["custom_locations"][0]["latitude"] == 0


def test_an_empty_target_list_is_never_written(run_google_export, tmp_path):
    with pytest.raises(DataError, match="1 of the 1 test locations"):
        run_google_export(build_targeting(["Atlantis"], ["Salo"]))
    with pytest.raises(DataError, match="--geotargets"):
        export_google(
            build_targeting(["Oulu"], ["Salo"]), tmp_path / "google.csv", campaign="Spring"
        )
    with pytest.raises(DataError, match="within 2 km"):
        run_meta_export(tmp_path, build_targeting(["A"], ["B"], latitude=[60.0, 60.01]))
    with pytest.raises(DataError, match="no coordinates"):
        run_meta_export(tmp_path, build_targeting(["A"], ["B"], latitude=[np.nan, 60.0]))
    assert [path.name for path in tmp_path.iterdir()] == ["geotargets.csv"]


def test_an_ambiguous_country_or_cell_requires_an_option(run_google_export):
    with pytest.raises(DataError, match="several countries"):
        run_google_export(build_targeting(["Oulu"], ["Salo"]), country=None)
    cells = build_targeting(["Oulu", "Hämeenlinna"], ["Salo"], cell=[1, 2, None])
    with pytest.raises(DataError, match="--cell"):
        run_google_export(cells)
    assert run_google_export(cells, cell=2)[0].query("Type == ''")["Location ID"].tolist() == ["1"]


@given(st.integers(0, 10_000), st.sampled_from([0.1, 0.5, 5.0]), st.integers(1, 80))
def test_no_circle_reaches_the_other_arm(tmp_path_factory, seed, spread, radius_km):
    position = np.random.default_rng(seed).normal([60, 180], spread, (12, 2))
    position[:, 1] = (position[:, 1] + 180) % 360 - 180  # astride the date line
    control = to_unit_vectors(*position[6:].T)
    assume(find_nearest(to_unit_vectors(*position[:6].T), control)[0].min() > 2)
    locations = build_targeting(
        "ABCDEF", "GHIJKL", latitude=position[:, 0], longitude=position[:, 1]
    )
    (spec,), _ = run_meta_export(tmp_path_factory.mktemp("meta"), locations, radius_km)
    for circle in spec["geo_locations"]["custom_locations"]:
        centre = to_unit_vectors(circle["latitude"], circle["longitude"])
        assert 1 <= circle["radius"] <= min(radius_km, find_nearest(centre, control)[0] / 2)
        assert circle["distance_unit"] == "kilometer"


def test_meta_s_limits_are_kept(tmp_path):
    many = build_targeting(["A"] * 450, ["B"], latitude=[*np.linspace(0, 50, 450), 80])
    specs, text = run_meta_export(tmp_path, many)
    assert [len(spec["geo_locations"]["custom_locations"]) for spec in specs] == [200, 200, 50]
    assert "each file is for one ad set" in text

    # A city's least radius is 17 km, so one that is 22 km from control becomes a circle.
    cities = build_targeting("AB", "C", latitude=[50.0, 59.8, 60.0], meta_id=["11", "12", "13"])
    ((spec,), _) = run_meta_export(tmp_path, cities)
    assert spec["geo_locations"]["cities"] == [
        {"key": "11", "radius": 20, "distance_unit": "kilometer"}
    ]
    assert spec["geo_locations"]["custom_locations"][0]["radius"] == 11


def test_names_stay_text_in_every_file(run_google_export, tmp_path):
    locations = build_targeting(
        ["=SUM(A1)"], ["<b>"], google_id=["71", "72"], longitude=[-3.5, np.nan]
    )
    assert run_google_export(locations)[0]["Location"].tolist() == ["'=SUM(A1)", "<b>"]
    with pytest.raises(DataError, match="campaign name"):
        run_google_export(locations, campaign="=SUM(A1)")

    rows = pd.read_csv(export_csv(locations, tmp_path / "places.csv").paths[0])
    assert (rows["name"].tolist(), rows["longitude"][0]) == (["'=SUM(A1)", "<b>"], -3.5)

    text = export_geojson(locations, tmp_path / "places.geojson").paths[0].read_text()
    test, control = json.loads(text)["features"]
    assert "<" not in text
    assert (test["properties"]["name"], control["properties"]["name"]) == ("=SUM(A1)", "<b>")
    assert (test["geometry"]["coordinates"], control["geometry"]) == ([-3.5, 0], None)


def test_only_formulas_get_an_apostrophe():
    kept = ["Oulu", "Sint-Niklaas", "-12", "+358401234567", "a@b.fi", "007"]
    assert escape_formulas(pd.Series(kept)).tolist() == kept
    formulas = ["=1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1"]
    assert escape_formulas(pd.Series(formulas)).tolist() == [f"'{cell}" for cell in formulas]
    assert escape_formulas(pd.Series(["a;=1"])).item() == "a;'=1"


def test_only_a_go_dark_file_needs_a_campaign_name(run_google_export, tmp_path):
    with pytest.raises(DataError, match="--campaign"):
        run_google_export(build_targeting(["Oulu"], ["Salo"], is_go_dark=True), campaign=None)
    assert not (tmp_path / "google.csv").exists()
    rows, _ = run_google_export(build_targeting(["Oulu"], ["Salo"]), campaign=None)
    assert set(rows["Campaign"]) == {"spring"}
