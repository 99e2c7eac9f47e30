"""Launching, stopping, and their effect on later designs."""

import datetime as dt

import pytest

from geoab_tasks.errors import DataError, NothingToDoError
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.overview import read_overview_rows
from geoab_tasks.geo import Split
from geoab_tasks.geo.pipeline import artifacts
from geoab_tasks.geo.pipeline import tasks as design
from geoab_tasks.geo.pipeline.launched import read_experiments
from tests.experiments.support import LOCATION_IDS, SPLIT, START, fill_store, get_test_date
from tests.geo.support import run_geo
from tests.support import execute_sql, run_query, run_tasks

SMALL = Split.from_locations(test=LOCATION_IDS[:2], control=LOCATION_IDS[2:5])


@pytest.fixture
def shop(store):
    return fill_store(store)


def publish_designs(store, as_of):
    run_geo(store, as_of, restarts=10, max_k=4, designs=1)
    best = f"select design_id from geoab.geo_splits where rank = 1 and as_of = '{as_of}'"
    return run_query(store, best)["design_id"].item()


def read_availability(store, as_of):
    return run_tasks(store, "geo", as_of, design.extract).read_json(artifacts.AVAILABILITY)


def test_reruns_and_backfills_cannot_change_a_launched_assignment(shop):
    signed_off = publish_designs(shop.store, get_test_date(-7))
    arms = shop.read_table(
        "geo_design_locations", f"design_id = '{signed_off}' and arm <> 'excluded'"
    )
    arms = arms.set_index("location_id")["arm"].to_dict()

    # The data is restated, and the same date now recommends another split.
    test_ids = ", ".join(f"'{location_id}'" for location_id, arm in arms.items() if arm == "test")
    execute_sql(
        shop.store,
        "update source.daily_orders set orders = orders * (2 + sin(extract(doy from date) / 9))"
        f" where location_id in ({test_ids})",
    )
    assert publish_designs(shop.store, get_test_date(-7)) != signed_off

    shop.launch(arms=signed_off)
    frozen = [shop.read_table(name) for name in ("experiments", "experiment_locations")]
    assert frozen[1].set_index("location_id")["arm"].to_dict() == arms
    for as_of in get_test_date(-60), get_test_date(10):
        publish_designs(shop.store, as_of)
    shop.read_out(get_test_date(10))
    assert shop.read_table("experiments").equals(frozen[0])
    assert shop.read_table("experiment_locations").equals(frozen[1])

    with pytest.raises(DataError, match="designed on the days up to 2024-06-24"):
        shop.launch("before", signed_off, start=get_test_date(-40), force=False)


def test_the_mde_is_rechecked_for_the_real_length(shop):
    week = shop.launch("week", days=7).experiment.split.mde
    registry.stop_experiment(shop.store, "fi", "week", last_day=None)
    assert shop.launch("day", days=1).experiment.split.mde > week


def test_the_weights_of_the_method_auto_are_frozen_at_launch(shop):
    weights = shop.launch(method="auto").experiment.split.estimator_weights
    assert len(weights) == 4
    with shop.store.connect() as connection:
        (stored,) = read_experiments(connection, "fi")
    assert (stored.method, stored.split.estimator_weights) == ("auto", weights)

    shop.read_out(get_test_date(28), report=True)
    assert f"{weights['weighted']:.0%} weighted control" in shop.read_report()[1]


def test_a_split_that_is_not_testable_needs_force(shop):
    tested = ", ".join(f"'{location_id}'" for location_id in SPLIT.test_locations)
    execute_sql(
        shop.store,
        "update source.daily_orders set orders = orders * 1.5 "
        f"where date >= '{get_test_date(-28)}' and location_id in ({tested})",
    )
    with pytest.raises(DataError, match=r"2024-07-01.*\+\d+\.\d%.*--force"):
        shop.launch(force=False)
    assert shop.read_table("experiments").empty
    assert "p = 0.000" in shop.launch(force=True).experiment.forced_despite


def test_locations_are_reserved_until_the_cooldown_is_over(shop):
    shop.launch(cooldown_days=7)
    with pytest.raises(DataError, match="spring"):
        shop.launch(start=get_test_date(100))
    for start in get_test_date(-27), get_test_date(34):
        with pytest.raises(DataError, match=r"spring uses 5 .*2024-08-04"):
            shop.launch("second", SMALL, start=start)
    shop.launch("second", SMALL, start=get_test_date(35))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "../x"}, "name '../x'"),
        ({"days": 0}, "--days is 0"),
        ({"cooldown_days": -1}, "--cooldown is -1"),
        ({"start": dt.date(26, 1, 1)}, "--start is 0026"),
        ({"arms": "abc"}, "no design 'abc'"),
        (
            {"arms": Split.from_locations(test=["7"], control=LOCATION_IDS)},
            "fi: 7",
        ),
        ({"start": dt.date(2020, 1, 1), "force": False}, "no orders from 2018-10-10"),
    ],
)
def test_a_bad_launch_is_rejected_with_its_cause(shop, options, message):
    with pytest.raises(DataError, match=message):
        shop.launch(**options)


def test_a_stopped_test_is_final_at_its_last_day(shop):
    shop.launch()
    for last_day, message in (
        (get_test_date(-1), "--cancel"),
        (get_test_date(27), "2024-07-28.*--last-day"),
    ):
        with pytest.raises(DataError, match=message):
            registry.stop_experiment(shop.store, "fi", "spring", last_day=last_day)
    registry.stop_experiment(
        shop.store, "fi", "spring", last_day=get_test_date(9), reason="Out of stock"
    )
    shop.read_out(get_test_date(20))
    revision = shop.read_table("current_experiment_revisions").iloc[0]
    assert (revision["is_final"], revision["last_day"].date()) == (True, get_test_date(9))
    (row,) = read_overview_rows(shop.store, "fi", get_test_date(20))
    assert row["state"] == "stopped"
    assert row["lift"].endswith("inconclusive")

    registry.stop_experiment(shop.store, "fi", "spring", last_day=None)
    assert shop.read_current().empty
    assert len(shop.read_table("experiment_revisions")) == 1
    with pytest.raises(NothingToDoError):
        shop.read_out(get_test_date(21))


def test_a_final_readout_fixes_the_dates(shop):
    shop.launch()
    shop.read_out(get_test_date(28))
    with pytest.raises(DataError, match="has a final readout"):
        registry.stop_experiment(shop.store, "fi", "spring", last_day=get_test_date(9))


def test_a_design_goes_beside_a_small_test_and_after_a_large_one(shop):
    shop.launch("small", SMALL)
    beside = read_availability(shop.store, get_test_date(5))
    assert (beside.start, set(beside.reserved_locations)) == (
        get_test_date(5),
        set(SMALL.locations),
    )
    assert [(period.locations, period.start) for period in beside.treated] == [
        (SMALL.test_locations, START)
    ]

    shop.launch("large", start=get_test_date(28), cooldown_days=7)
    after = read_availability(shop.store, get_test_date(5))
    assert (after.start, after.reserved_locations) == (get_test_date(63), {})
