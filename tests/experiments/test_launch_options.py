"""The launch's alternative and grouping."""

import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.reporting.commands import describe_launch
from geoab_tasks.geo import Split
from geoab_tasks.loading import load
from tests.experiments.support import LOCATION_IDS, MARKET, fill_store, get_test_date
from tests.support import make_market

STATES = [f"S{index // 4}" for index in range(len(LOCATION_IDS))]


@pytest.fixture
def shop(store):
    shop = fill_store(store)
    load(
        store, make_market(), "locations", MARKET.locations.assign(name=LOCATION_IDS, state=STATES)
    )
    return shop


def test_the_alternative_defaults_to_the_config_and_is_frozen(shop):
    settings = {"geo": {"alternative": "greater"}}
    with pytest.raises(DataError, match="--alternative to less"):
        shop.launch(test_type="go-dark", settings=settings)
    explicit = shop.launch("dark", test_type="go-dark", alternative="greater")
    assert "probably a mistake" in describe_launch(explicit, "fi")
    registry.stop_experiment(shop.store, "fi", "dark", last_day=None)

    shop.launch(settings=settings)
    shop.read_out(get_test_date(28), report=True)
    assert set(shop.read_table("experiments")["alternative"]) == {"greater"}
    _, html = shop.read_report()
    assert "One-sided, for a rise" in html
    assert "80% interval" in html
    assert "90%" not in html.partition("</style>")[2]


def test_a_split_that_divides_a_group_is_rejected(shop, tmp_path):
    for options in {"group_by": "state"}, {"settings": {"geo": {"group_by": "state"}}}:
        with pytest.raises(DataError, match="In S0, p0000 has the arm test and p0001 has control"):
            shop.launch(**options)
    with pytest.raises(DataError, match="Did you mean 'state'"):
        shop.launch(group_by="states")
    path = tmp_path / "arms.csv"
    path.write_text(
        f"location_id,arm,start\np0000,test,\np0001,test,{get_test_date(7)}\np0004,control,"
    )
    with pytest.raises(DataError, match="Give each group one start"):
        shop.launch(arms=path, group_by="state")
    launched = shop.launch(group_by="location_id", settings={"geo": {"group_by": "state"}})
    assert launched.experiment.split.group_by is None


def test_a_file_of_groups_launches_their_members(shop, tmp_path):
    path = tmp_path / "arms.csv"
    path.write_text("state,arm\nS0,test\nS1,control\nS2,control")
    split = shop.launch(arms=path).experiment.split
    assert (list(split.test_locations), len(split.control_locations)) == (LOCATION_IDS[:4], 8)
    assert shop.read_table("experiments")["group_by"].item() == "state"


def test_the_unlisted_members_of_a_test_group_are_reserved(shop):
    shop.launch(
        arms=Split.from_locations(test=LOCATION_IDS[:2], control=LOCATION_IDS[4:8]),
        group_by="state",
    )
    beside = Split.from_locations(
        test=LOCATION_IDS[8:10], control=[LOCATION_IDS[3], *LOCATION_IDS[12:]]
    )
    with pytest.raises(DataError, match=r"spring uses 1 of these locations .*: p0003"):
        shop.launch("beside", beside)
    later = shop.launch("later", beside, start=get_test_date(28)).experiment
    assert [list(period.locations) for period in later.split.treated] == [LOCATION_IDS[:4]]
