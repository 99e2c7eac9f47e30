"""`group_by`: each group's members stay in one arm."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks import geo
from geoab_tasks.config.design import DesignSettings
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.distances import find_nearest
from geoab_tasks.geo.data.locations import index_groups, index_locations, select_points
from geoab_tasks.geo.design.availability import find_availability
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(48, 98, seed=2, events=False)
DAILY = MARKET.to_daily()
# Twelve adjacent bands of latitude, with four locations each.
LOCATIONS = MARKET.locations.assign(
    state=lambda rows: pd.qcut(rows["latitude"], 12, labels=list("ABCDEFGHIJKL")).astype(str)
)
STATES = LOCATIONS.set_index("location_id")["state"]


def design_by_state(locations=LOCATIONS, daily=DAILY, **options):
    return geo.design_split(daily, locations, **{"group_by": "state"} | options)


def list_members(*states):
    return list(STATES.index[STATES.isin(states)])


def get_states(location_ids):
    return set(STATES[list(location_ids)])


def assert_groups_are_whole(split):
    """In the split and in each fold: one arm per group, and no test group loses a location."""
    ids = list(split.calibration.location_ids)
    arm_by_id = {
        location_id: arm
        for arm, members in enumerate((split.control_locations, *split.cells))
        for location_id in members
    }
    split_arms = [arm_by_id.get(location_id, -1) for location_id in ids]
    for arms in (split_arms, *(fold.arms for fold in split.calibration.folds)):
        for group_arms in pd.Series(arms, ids).groupby(STATES).unique():
            assert max(group_arms) <= 0 or len(group_arms) == 1


def measure_separation_km(first_ids, second_ids):
    indexed = index_locations(LOCATIONS)
    points = select_points(indexed, first_ids), select_points(indexed, second_ids)
    return find_nearest(*points)[0].min()


@pytest.mark.parametrize(
    "locations", [LOCATIONS, LOCATIONS[["location_id", "state"]]], ids=["located", "unlocated"]
)
def test_alternatives_and_folds_keep_groups_whole(locations):
    splits = geo.explore_designs(DAILY, locations, group_by="state").splits
    assert len(splits) > 1
    for split in splits:
        assert split.group_by == "state"
        assert_groups_are_whole(split)


@settings(max_examples=8)
@given(
    cells=st.integers(1, 2),
    k=st.none() | st.integers(5, 20),
    separation_km=st.sampled_from([None, 0, 10]),
    location_ids=st.permutations(list(STATES.index)),
)
def test_any_options_keep_groups_whole_and_apart(cells, k, separation_km, location_ids):
    forced_test, *excluded = location_ids[:4]
    forced_control = next(key for key in location_ids[4:] if STATES[key] != STATES[forced_test])
    try:
        split = design_by_state(
            cells=cells,
            k=k,
            min_separation_km=separation_km,
            force_test=[forced_test],
            force_control=[forced_control],
            exclude=excluded,
        )
    except geo.InfeasibleDesignError:
        assert separation_km
        return
    assert_groups_are_whole(split)
    assert forced_test in split.test_locations
    assert forced_control in split.control_locations
    treated_ids = list_members(*get_states(split.test_locations))
    assert measure_separation_km(treated_ids, split.control_locations) > split.min_separation_km
    assert split.k <= (k or 12) + 2


def test_a_buffer_surrounds_the_excluded_members_of_a_test_group_too():
    far_member, neighbor = list_members("A")[0], list_members("L")[0]
    locations = LOCATIONS.set_index("location_id")
    coordinates = ["latitude", "longitude"]
    locations.loc[far_member, coordinates] = locations.loc[neighbor, coordinates] + 0.001
    split = design_by_state(
        locations.reset_index(),
        force_test=list_members("A")[1:2],
        force_control=list_members("L")[1:2],
        exclude=[far_member],
        min_separation_km=1,
    )
    assert split.excluded[neighbor] == "a buffer within 1 km of the test group"


def test_the_default_separation_is_relaxed_if_buffers_would_take_the_control():
    twins = LOCATIONS.assign(state=list("ABCD") * 12)
    twins[["latitude", "longitude"]] = LOCATIONS[["latitude", "longitude"]].to_numpy()[
        np.arange(48) // 4
    ]
    split = design_by_state(twins)
    assert (split.min_separation_km, split.excluded) == (0, {})
    with pytest.raises(geo.InfeasibleDesignError, match="min_separation_km = 0"):
        design_by_state(twins, min_separation_km=5)


def test_the_target_limit_counts_groups():
    split = design_by_state(max_targets_per_arm=3, test_share=(0.25, 0.5), min_separation_km=0)
    assert len(get_states(split.test_locations)) <= 3 < len(split.test_locations)
    assert sorted(split.control_locations) == list_members(*get_states(split.control_locations))
    assert len(get_states(split.control_locations)) == 3


def test_a_location_without_a_group_is_excluded():
    locations = LOCATIONS.copy()
    locations.loc[:2, "state"] = [None, "", " "]
    excluded = design_by_state(locations, min_separation_km=0).excluded
    assert excluded == dict.fromkeys(locations["location_id"][:3], "its state is blank")


def test_numeric_codes_with_a_blank_are_read_as_integers():
    locations = pd.DataFrame({"location_id": [1, 2], "dma": [501, None]})
    assert index_groups(locations, "dma").dropna().to_dict() == {"1": "501"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group_by": "stat"}, "unknown grouping 'stat'. Did you mean 'state'"),
        ({"group_by": "latitude"}, "unknown grouping 'latitude'"),
        ({"locations": None}, "unknown grouping 'state'. Known: none"),
        ({"locations": LOCATIONS.assign(state="A")}, "needs 2 groups.* gives 1"),
        ({"locations": LOCATIONS.assign(state=None)}, "its state is blank"),
        ({"locations": LOCATIONS.assign(state=["by", "BY"] * 24)}, "only in case: BY, by"),
        (
            {"force_test": list_members("C")[:1], "force_control": list_members("C")[1:]},
            "The state C has locations of both",
        ),
    ],
)
def test_an_unusable_grouping_is_rejected(arguments, message):
    with pytest.raises(DataError, match=message):
        design_by_state(**arguments)


def test_a_live_experiment_reserves_whole_groups():
    today = MARKET.get_date(-1) + dt.timedelta(days=1)
    split = geo.Split.from_locations(test=list_members("A")[:2], control=list_members("B")[:2])

    exposed_id, start = list_members("A")[2], MARKET.get_date(-7)
    live = [Experiment("spring", split, start, exposed_starts={exposed_id: start})]

    def find(**options):
        return find_availability(live, DAILY, LOCATIONS, DesignSettings(**options), today)

    assert set(find().reserved_locations) == {*split.locations, exposed_id}
    assert sorted(find(group_by="state").reserved_locations) == list_members("A", "B")
    postponed = find(group_by="state", force_test=list_members("B")[3:])
    assert (postponed.start, postponed.reserved_locations) == (start + dt.timedelta(days=28), {})


def test_a_planted_lift_is_recovered_from_twelve_states(shared_data):
    directory, ids = shared_data / "rossmann", {"location_id": str}
    locations = pd.read_csv(directory / "locations.csv.gz", dtype=ids).iloc[::3]
    daily = pd.read_csv(directory / "daily.csv.gz", dtype=ids)
    daily = daily[daily["location_id"].isin(locations["location_id"]) & (daily["date"] < "2014-04")]
    split = geo.design_split(daily, locations, group_by="state", start="2014-03-03")

    states = locations.set_index("location_id")["state"]
    assert set(states[list(split.test_locations)]).isdisjoint(states[list(split.control_locations)])
    is_treated = daily["location_id"].isin(split.test_locations) & (daily["date"] >= "2014-03-03")
    daily = daily.assign(orders=daily["orders"] * (1 + 0.1 * is_treated))
    lift = geo.measure_lift(daily, split, start="2014-03-03", end="2014-03-30")
    assert 0 < lift.interval[0] < 0.1 < lift.interval[1]
