from tests.loading.support import get_note, read_content, to_list

LOCATIONS = """\
location_id,name,latitude,longitude,State,Postcode area,DMA,dma_google_id,Market,Floor area,\
Region manager,Opened,Slogan
1,A,1,1,HE,01,501,200501,North,120,Ann Lee,2020-01-01,x
2,B,2,2,NA,02,501,200501,North,85,Ann Lee,2021-01-01,y
3,C,3,3,,10,602,,South,85,Bo Ek,2021-01-01,z
"""


def test_groupings_are_kept_as_text():
    rows = read_content("locations", LOCATIONS)
    assert {name: to_list(rows.frame[name]) for name in rows.categories} == {
        "state": ["HE", "NA", None],
        "postcode_area": ["01", "02", "10"],
        "dma": ["501", "501", "602"],
        "dma_google_id": ["200501", "200501", None],
        "market": ["North", "North", "South"],
    }
    assert get_note(rows, "personal data", "region_manager")


def test_extra_selects_groupings_with_their_region_ids():
    rows = read_content("locations", LOCATIONS, extras=("DMA", "Slogan"))
    assert rows.categories == ["dma", "dma_google_id", "slogan"]


def test_state_is_both_geocoding_hint_and_grouping():
    content = "City,State,Sales\nPortland,Oregon,1\nPortland,Maine,2\nPortland,Maine,3"
    columns = {"location_id": "City+State", "name": "City", "region": "State"}
    rows = read_content("locations", content, columns=columns, country="US")
    assert rows.categories == ["state"]
    assert rows.frame["state"].tolist() == ["Oregon", "Maine"]
    assert rows.frame["longitude"].round().tolist() == [-123, -70]
