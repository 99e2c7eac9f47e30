import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    get_note,
    read_orders,
    to_list,
)


def test_ambiguous_town_name_requires_state():
    towns = {"City": ["Portland", "Portland"], "State": ["Oregon", "Maine"]}
    with pytest.raises(DataError, match=r"'Portland'.*--column location_id=City\+State"):
        read_orders(**towns, options={"columns": {"location_id": "City"}})
    rows = read_orders(**towns, options={"columns": {"location_id": "City+State"}})
    assert rows.frame["location_id"].tolist() == ["Portland, Oregon", "Portland, Maine"]


@pytest.mark.parametrize(
    ("town_header", "area_header"),
    [
        ("Town (Delivery)", "Province Code (Delivery)"),
        ("customerCity", "customerState"),
        ("Ort", "Bundesland"),
        ("location_id", "Region"),
        ("Destination", "Country"),
        ("State", "Country"),
    ],
)
def test_name_in_two_areas_raises_for_any_header(town_header, area_header):
    columns = {town_header: ["Newport", "NEWPORT", "Bath", "bath"], area_header: list("ABCC")}
    with pytest.raises(DataError, match="'Newport'") as error:
        read_orders(**columns, options={"columns": {"location_id": town_header}})
    expression = f"{town_header}+{area_header}"
    assert f"location_id={expression}" in str(error.value)
    rows = read_orders(**columns, options={"columns": {"location_id": expression}})
    assert rows.frame["location_id"][:2].str.title().tolist() == ["Newport, A", "Newport, B"]


def test_town_is_checked_against_state_of_same_address():
    columns = {"Bill State": ["RI", "KY"], "Ship City": ["NEWPORT", "Newport"]}
    options = {"columns": {"location_id": "Ship City"}}
    rows = read_orders(**columns, **{"Ship State": ["RI", "Rhode Island"]}, options=options)
    assert rows.frame["location_id"].tolist() == ["Newport", "Newport"]
    with pytest.raises(DataError, match=r"location_id=Ship City\+Ship State"):
        read_orders(**columns, **{"Ship State": ["RI", "KY"]}, options=options)


def test_store_may_have_customers_from_several_states():
    states = ["RI", "KY"] * 4
    assert len(read_orders(location_id=["s1"] * 8, State=states).frame) == 8
    assert len(read_orders(location_id=list("aabbccdd"), State=states).frame) == 8


def test_name_variants_are_merged_but_ids_are_not():
    spellings = ["Oulu", "Oulu", "oulu", "Oulu.", "\uff2fulu", "'s-Hertogenbosch"]
    towns = read_orders(City=spellings, options={"columns": {"location_id": "City"}})
    assert to_list(towns.frame["location_id"]) == [*["Oulu"] * 5, "'s-Hertogenbosch"]
    ids = read_orders(location_id=["a1B", "a1B", "A1b"])
    assert to_list(ids.frame["location_id"]) == ["a1B", "a1B", "A1b"]
    assert get_note(ids, "'location_id'", "'A1b' and 'a1B'")
