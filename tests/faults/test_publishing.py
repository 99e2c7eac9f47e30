"""Publishing neither loses nor duplicates rows under failures and concurrency."""

import datetime as dt
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest
from pandas.testing import assert_frame_equal
from sqlalchemy.exc import DBAPIError

from geoab_tasks.errors import DataError, OutdatedRunError
from geoab_tasks.runs.extraction import open_run
from geoab_tasks.warehouse.embedded import EmbeddedPostgres
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.migrate import migrate
from tests.faults.support import (
    AS_OF,
    extract,
    insert_inputs,
    pause_publish,
    publish,
    read_published_rows,
    read_totals,
    start_validated_run,
    validate,
)
from tests.services import wait_until
from tests.support import execute_sql, make_market, run_query, run_tasks

WEEKS = [AS_OF + dt.timedelta(weeks=week) for week in range(4)]
OLD_TOTALS, NEW_TOTALS = [14, 28, 42], [28, 56, 84]
CONNECTION_ERRORS = (DBAPIError, psycopg2.Error)
OTHER_SESSIONS_SQL = (
    "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
)


def double_orders(store):
    execute_sql(store, "update source.daily_orders set orders = 2 * orders")


@pytest.fixture
def rerun(store):
    """A validated run that would replace the published OLD_TOTALS with NEW_TOTALS."""
    insert_inputs(store)
    publish(start_validated_run(store))
    double_orders(store)
    return start_validated_run(store)


def test_forward_backward_and_concurrent_backfills_agree(create_store):
    stores = forwards, backwards, concurrent = create_store(), create_store(), create_store()
    for store in stores:
        insert_inputs(store)
    for week, reversed_week in zip(WEEKS, reversed(WEEKS), strict=True):
        publish(start_validated_run(forwards, week))
        publish(start_validated_run(backwards, reversed_week))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(publish, [start_validated_run(concurrent, week) for week in WEEKS * 2]))

    assert len(read_published_rows(forwards)) == len(WEEKS) * (3 + 3 + 1)
    for store in stores:
        assert_frame_equal(read_published_rows(store), read_published_rows(forwards))
        assert set(read_published_rows(store, "current_")["as_of"].dt.date) == {WEEKS[-1]}


@pytest.mark.parametrize("is_newer_first", [False, True])
def test_newer_extraction_wins_between_concurrent_publishers(store, is_newer_first):
    insert_inputs(store)
    older = start_validated_run(store)
    double_orders(store)
    newer = start_validated_run(store)
    first, second = (newer, older) if is_newer_first else (older, newer)

    with ThreadPoolExecutor(1) as pool, pause_publish(first) as leader:
        follower = pool.submit(publish, second)
        wait_until(
            lambda: len(
                run_query(store, f"select pid {OTHER_SESSIONS_SQL} and wait_event = 'advisory'")
            )
        )
    leader.result(), follower.result()

    assert read_totals(store) == NEW_TOTALS
    assert run_query(store, "select extraction_id from geoab.runs").squeeze() == newer.extraction_id


def test_connection_loss_during_publish_rolls_back_and_retry_succeeds(store, rerun):
    rows_before = read_published_rows(store)
    with pause_publish(rerun) as publisher:
        assert_frame_equal(read_published_rows(store), rows_before)
        execute_sql(store, f"select pg_terminate_backend(pid, 60000) {OTHER_SESSIONS_SQL}")
    assert isinstance(publisher.exception(), CONNECTION_ERRORS)
    assert_frame_equal(read_published_rows(store), rows_before)

    publish(rerun)
    assert read_totals(store) == NEW_TOTALS


KILLED_TASK_SCRIPT = """
import os, signal, sys
import pandas as pd
from sqlalchemy import create_engine
from geoab_tasks.runs.extraction import open_run
from geoab_tasks.runs.publish import open_partition

with open_partition(open_run(create_engine(sys.argv[1]), int(sys.argv[2]))) as partition:
    partition.replace("geo_search_scores", pd.DataFrame({"k": [9]}))
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_task_killed_during_publish_rolls_back_and_releases_lock(store, rerun):
    rows_before = read_published_rows(store)
    arguments = [store.url.render_as_string(), str(rerun.extraction_id)]
    with subprocess.Popen([sys.executable, "-c", KILLED_TASK_SCRIPT, *arguments]) as task:
        wait_until(
            lambda: assert_frame_equal(read_published_rows(store), rows_before) or task.poll()
        )
    assert task.returncode == -signal.SIGKILL
    assert_frame_equal(read_published_rows(store), rows_before)

    publish(rerun)
    assert read_totals(store) == NEW_TOTALS


def test_retry_after_commit_duplicates_no_rows(store, rerun):
    publish(rerun)
    committed_rows = read_published_rows(store)
    publish(open_run(store, rerun.extraction_id))
    assert_frame_equal(read_published_rows(store), committed_rows)
    assert read_totals(store) == NEW_TOTALS


def test_run_survives_postgres_restarts(tmp_path):
    server = EmbeddedPostgres(tmp_path)
    with server.lease():
        store = create_postgres_engine(get_embedded_url(server, "geoab"))
        migrate(store)
        insert_inputs(store)
        run = run_tasks(store, "geo", AS_OF, extract)
        server.restart()
        validate(run)
        with pause_publish(run) as publisher:
            server.restart()
        assert isinstance(publisher.exception(), CONNECTION_ERRORS)
        assert read_published_rows(store).empty

        publish(run)
        assert read_totals(store) == OLD_TOTALS


def test_smaller_rerun_leaves_no_stale_rows_and_keeps_views_and_grants(store):
    insert_inputs(store)
    publish(start_validated_run(store))
    analyst = f"analyst_{store.url.database}"
    execute_sql(
        store,
        f"""create role {analyst} login;
        create view public.user_view as select k from geoab.current_geo_search_scores;
        grant usage on schema geoab to {analyst};
        grant select on public.user_view, geoab.geo_durations to {analyst};
        delete from source.locations where location_id = '3'""",
    )
    publish(start_validated_run(store))

    analyst_engine = create_postgres_engine(store.url.set(username=analyst))
    assert sorted(run_query(analyst_engine, "select k from user_view")["k"]) == [1, 2]
    assert len(run_query(analyst_engine, "select * from geoab.geo_durations")) == 2


def test_source_change_between_tasks_does_not_affect_run(store):
    insert_inputs(store)
    run = run_tasks(store, "geo", AS_OF, extract)
    execute_sql(store, "delete from source.daily_orders")
    validate(run)
    publish(run)
    assert read_totals(store) == OLD_TOTALS


def test_source_change_during_extract_does_not_affect_run(store):
    def extract_during_write(run, sources):
        sources.require("locations")
        double_orders(store)
        extract(run, sources)

    insert_inputs(store)
    run_tasks(store, "geo", AS_OF, extract_during_write, validate, publish)
    assert read_totals(store) == OLD_TOTALS


def test_publish_rejects_unvalidated_extraction(store, rerun):
    unvalidated_run = run_tasks(store, "geo", AS_OF, extract)
    with pytest.raises(OutdatedRunError, match=rf"{unvalidated_run.extraction_id}\b.*`validate`"):
        publish(unvalidated_run)
    assert read_totals(store) == OLD_TOTALS


def test_failed_or_blocked_market_does_not_block_others(store):
    for name in ("fi", "no", "se"):
        insert_inputs(store, market=name)
    execute_sql(store, "update source.daily_orders set orders = 0 where market = 'se'")
    with pause_publish(start_validated_run(store, market=make_market(name="no"))):
        with pytest.raises(DataError, match="has_orders"):
            start_validated_run(store, market=make_market(name="se"))
        publish(start_validated_run(store))
        assert set(read_published_rows(store)["market"]) == {"fi"}
    assert set(read_published_rows(store)["market"]) == {"fi", "no"}
