"""An id is published for one planted segment only, whatever happens to the runs."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from sqlalchemy.exc import IntegrityError

from geoab_tasks.runs.withdrawal import withdraw_runs
from geoab_tasks.segments.pipeline import tasks
from geoab_tasks.segments.pipeline.references import pin_reference
from geoab_tasks.simulation.customers import (
    AS_OF,
    build_level_probabilities,
    simulate_labeled_bookings,
)
from geoab_tasks.warehouse.statements import render_sql
from tests.segments.support import (
    PUBLISHED_TABLES,
    compute_group_modes,
    load_bookings,
    make_segments_market,
    prepare_run,
    read_table,
)
from tests.support import execute_sql, run_query

BASE = (0, 1, 2)
BOOKINGS, TRUE_LABELS = simulate_labeled_bookings(
    np.random.default_rng(0),
    np.arange(400) % 5,
    repeat_rate=9,
    median_amount=[20, 40, 80, 160, 10],
    level_probabilities={"cuisine": build_level_probabilities(5, 5, 0.95)},
)


class Shop:
    """Publishes runs on chosen planted segments, and checks that no id ever has two meanings."""

    def __init__(self, store):
        self.store, self.labels_by_id = store, {}
        rows = BOOKINGS.assign(planted=BOOKINGS["user_id"].map(TRUE_LABELS).map("p{}".format))
        load_bookings(store, rows.assign(booking_id=range(len(rows))))

    def prepare(self, day, labels, **settings):
        planted = ", ".join(f"'p{label}'" for label in labels)
        query = (
            "select *, extras ->> 'cuisine' as cuisine from source.bookings "
            f"where extras ->> 'planted' in ({planted})"
        )
        sources = {"bookings": {"query": query, "extra_columns": ["cuisine"]}}
        k = len(labels)
        return prepare_run(self.store, get_date(day), sources=sources, min_k=k, max_k=k, **settings)

    def publish(self, run):
        """Return the segment id of each planted label."""
        tasks.publish(run)
        query = "select * from geoab.segment_assignments where as_of = :as_of"
        assignments = run_query(self.store, query, as_of=run.window.date).set_index("user_id")
        ids = compute_group_modes(assignments["segment_id"], TRUE_LABELS).to_dict()
        for label, segment_id in ids.items():
            assert self.labels_by_id.setdefault(segment_id, label) == label
        return ids

    def run(self, day, labels, **settings):
        return self.publish(self.prepare(day, labels, **settings))

    def withdraw(self, day):
        market, as_of = make_segments_market(), str(get_date(day))
        withdraw_runs(self.store, "segments", market, as_of, author="test", reason="test")


def get_date(day):
    return AS_OF + dt.timedelta(days=day)


@pytest.fixture
def shop(store):
    shop = Shop(store)
    assert sorted(shop.run(0, BASE).values()) == [1, 2, 3]
    return shop


def test_added_segments_keep_their_ids_through_reruns_withdrawals_and_pins(shop):
    assert shop.run(2, (*BASE, 3))[3] == 4
    assert shop.run(2, (*BASE, 4))[4] == 5  # replaces the only run that had id 4
    shop.withdraw(2)
    assert shop.run(1, (*BASE, 3))[3] == 4
    pin_reference(shop.store, "fi", get_date(1))
    ids = shop.run(3, (*BASE, 3, 4))
    assert (ids[3], ids[4]) == (4, 5)

    assert min(shop.run(4, BASE, min_bookings=2).values()) == 6
    pin_reference(shop.store, "fi", get_date(0))
    assert shop.run(5, (*BASE, 3, 4)) == ids


def test_a_withdrawn_reference_does_not_release_its_ids(shop):
    shop.withdraw(0)
    assert sorted(shop.run(0, (2, 3, 4)).values()) == [4, 5, 6]
    with pytest.raises(IntegrityError, match="write-once"):
        execute_sql(shop.store, "delete from geoab.segment_allocations")


def test_concurrent_runs_share_the_ids_of_equal_segments_only(shop):
    runs = [shop.prepare(day, (*BASE, label)) for day, label in [(3, 3), (1, 4), (2, 3)]]
    assert [max(shop.publish(run).values()) for run in runs] == [4, 5, 4]


def test_reruns_give_the_same_rows_after_later_allocations(shop):
    shop.run(1, BASE)
    shop.run(2, (*BASE, 3))
    shop.run(3, (*BASE, 4))
    expected_tables = {table: read_table(shop.store, table) for table in PUBLISHED_TABLES}
    shop.run(2, (*BASE, 3))
    shop.run(1, BASE)
    for table, expected in expected_tables.items():
        pd.testing.assert_frame_equal(read_table(shop.store, table), expected, obj=table)


def test_the_migration_seeds_the_ids_of_stored_models(shop):
    shop.run(1, (*BASE, 3))
    shop.withdraw(1)
    expected = read_table(shop.store, "segment_allocations").drop(columns="allocated_at")
    execute_sql(
        shop.store,
        "drop trigger write_once on geoab.segment_allocations;"
        "delete from geoab.segment_allocations;"
        # Id 5 belonged to a run that a rerun has replaced.
        "update geoab.segment_models set model = model || '{\"last_id\": 5}' where k = 3;"
        + render_sql("segments/allocations_schema"),
    )
    seeded = read_table(shop.store, "segment_allocations")[expected.columns]
    pd.testing.assert_frame_equal(seeded.head(4), expected)
    ids = shop.run(2, (*BASE, 3, 4))
    assert (ids[3], ids[4]) == (4, 6)
