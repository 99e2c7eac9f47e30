"""Runs that all passed `extract` before their market had a reference."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from geoab_tasks.segments import stages
from geoab_tasks.segments.pipeline import tasks
from geoab_tasks.warehouse.statements import acquire_lock
from tests.segments.support import (
    RUN_DATES,
    assert_tables_equal,
    load_bookings,
    prepare_run,
    publish_run,
    read_table,
)
from tests.support import run_query

TIMEOUT_SECONDS = 60
COUNT_ADVISORY_LOCKS = """
select count(*) from pg_locks join pg_database on database = pg_database.oid
where locktype = 'advisory' and datname = current_database()
"""


@pytest.fixture
def first_runs(store):
    load_bookings(store)
    return [prepare_run(store, as_of, shard_customers=400) for as_of in RUN_DATES]


def test_later_publishers_recompute_their_ids_without_holding_a_lock(
    store, first_runs, sequential_store, monkeypatch
):
    with store.begin() as connection:  # confirm that the query detects the publish lock
        acquire_lock(connection, "segments", "fi")
        assert run_query(store, COUNT_ADVISORY_LOCKS)["count"].item() == 1
    calls = []

    def record_lock_count(stage):
        def call_stage(*args, **kwargs):
            calls.append((stage.__name__, run_query(store, COUNT_ADVISORY_LOCKS)["count"].item()))
            return stage(*args, **kwargs)

        return call_stage

    for stage in (stages.choose_k, stages.score_customers, stages.profile_segments):
        monkeypatch.setattr(stages, stage.__name__, record_lock_count(stage))
    tasks.publish(first_runs[0])
    assert calls == []
    tasks.publish(first_runs[1])
    tasks.publish(first_runs[2])

    stage_names = ["choose_k", "score_customers", "score_customers", "profile_segments"]
    assert calls == [(name, 0) for name in stage_names * 2]
    assert len(read_table(store, "segment_references")) == 1
    assert_tables_equal(store, sequential_store)
    inputs = first_runs[2].read_extraction().inputs
    assert inputs["segment_reference"]["as_of"] == str(RUN_DATES[0])


def test_simultaneous_publishers_give_the_rows_of_sequential_runs(store, first_runs, create_store):
    barrier = threading.Barrier(len(first_runs), timeout=TIMEOUT_SECONDS)

    def publish_after_barrier(run):
        barrier.wait()
        tasks.publish(run)

    with ThreadPoolExecutor(len(first_runs)) as executor:
        list(executor.map(publish_after_barrier, first_runs, timeout=TIMEOUT_SECONDS))

    (reference_date,) = read_table(store, "segment_references")["as_of"].dt.date
    expected_store = load_bookings(create_store())
    for as_of in sorted(RUN_DATES, key=lambda date: date != reference_date):
        publish_run(expected_store, as_of)
    assert_tables_equal(store, expected_store)


@pytest.mark.parametrize("stage_name", ["choose_k", "score_customers", "profile_segments"])
def test_a_retry_completes_an_interrupted_recomputation(
    store, first_runs, sequential_store, stage_name
):
    tasks.publish(first_runs[0])
    with (
        mock.patch.object(stages, stage_name, side_effect=MemoryError),
        pytest.raises(MemoryError),
    ):
        tasks.publish(first_runs[1])
    assert read_table(store, "runs")["as_of"].dt.date.tolist() == RUN_DATES[:1]

    tasks.publish(first_runs[1])
    tasks.publish(first_runs[2])
    assert_tables_equal(store, sequential_store)


def test_first_runs_with_different_features_get_disjoint_ids(store):
    load_bookings(store)
    runs = [prepare_run(store, RUN_DATES[0]), prepare_run(store, RUN_DATES[1], categories=["tier"])]
    for run in runs:
        tasks.publish(run)
    segment_ids = read_table(store, "segments")["segment_id"].tolist()
    assert segment_ids == list(range(1, len(segment_ids) + 1))
    reasons = read_table(store, "segment_references")["reason"].tolist()
    assert reasons == ["first run", "features changed"]
