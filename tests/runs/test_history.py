import datetime as dt

import pytest

from geoab_tasks.runs.history import find_current_run_without, list_attempts, read_health
from geoab_tasks.runs.withdrawal import withdraw_runs
from tests.runs.support import publish_empty_run
from tests.support import allow_future_as_of, execute_sql, make_market, run_tasks


def add_attempt(store, as_of, *, is_valid=True, pipeline="geo", run_id="manual__1", publish=True):
    """Its one check has `as_of` as its message, and fails: as a warning if `is_valid`."""
    run = run_tasks(store, pipeline, as_of, lambda run, sources: None)
    condition = f"where extraction_id = {run.extraction_id}"
    execute_sql(
        store,
        f"update geoab.extractions set is_valid = {is_valid}, airflow_run_id = '{run_id}' "
        f"{condition}; insert into geoab.validation_results "
        "select extraction_id, pipeline, market, as_of, cutoff, 0, 'freshness', "
        f"'{'warn' if is_valid else 'fail'}', false, 0, as_of from geoab.extractions {condition}",
    )
    if is_valid and publish:
        publish_empty_run(run)
    return run


def withdraw(store, as_of):
    withdraw_runs(store, "geo", make_market(), as_of, author="ana", reason="wrong feed")


def read_messages(store, pipeline="geo"):
    """Return the messages of the current run's checks, and of the unresolved failure's."""
    with store.connect() as connection:
        health = read_health(connection, pipeline, "fi")
    return list(health.checks["message"]), list(health.failed_checks["message"])


def list_outcomes(store, pipeline="geo", limit=10, before=None):
    with store.connect() as connection:
        attempts = list_attempts(connection, pipeline, "fi", limit, before)
    return [attempt.outcome for attempt in attempts]


def test_failure_is_shown_beside_current_warnings_and_only_for_its_pipeline(store):
    add_attempt(store, "2026-01-05")
    add_attempt(store, "2026-01-12", is_valid=False)
    assert read_messages(store) == (["2026-01-05"], ["2026-01-12"])
    assert read_messages(store, "segments") == ([], [])


@pytest.mark.parametrize(
    ("as_of", "run_id", "expected"),
    [
        ("2026-01-05", "manual__2", (["2026-01-05"], [])),
        ("2025-12-29", "manual__2", (["2026-01-05"], [])),
        ("2026-01-19", "scheduled__2", (["2026-01-19"], [])),
        ("2026-01-12", "backfill__2", (["2026-01-12"], [])),
        ("2025-12-29", "backfill__2", (["2026-01-05"], ["2026-01-12"])),
    ],
)
def test_later_publication_resolves_failure_unless_it_backfills_an_earlier_date(
    store, as_of, run_id, expected
):
    add_attempt(store, "2026-01-05")
    add_attempt(store, "2026-01-12", is_valid=False)
    add_attempt(store, as_of, run_id=run_id)
    assert read_messages(store) == expected


def test_failure_is_resolved_by_a_later_run_with_nothing_to_publish(store):
    started_at = add_attempt(store, "2026-01-12", is_valid=False).read_extraction().started_at
    with store.connect() as connection:
        assert read_health(connection, "geo", "fi", started_at - dt.timedelta(seconds=1)).failure
        assert not read_health(
            connection, "geo", "fi", started_at + dt.timedelta(seconds=1)
        ).failure


def test_health_ignores_withdrawn_runs_and_failures_of_old_or_future_dates(store):
    add_attempt(store, "2026-01-05")
    add_attempt(store, "2026-01-06", is_valid=False)
    add_attempt(store, "2026-01-06")
    withdraw(store, "2026-01-06")
    add_attempt(store, "2025-12-01", is_valid=False)
    with allow_future_as_of():
        add_attempt(store, "2200-01-01", is_valid=False)
    assert read_messages(store) == (["2026-01-05"], [])


def test_attempts_have_their_outcomes_and_are_paginated(store):
    for as_of in "2026-01-05", "2026-01-05", "2026-01-12", "2026-01-19":
        add_attempt(store, as_of)
    withdraw(store, "2026-01-19")
    invalid_run = add_attempt(store, "2026-01-26", is_valid=False)
    add_attempt(store, "2026-01-12", publish=False)
    expected = ["unpublished", "invalid", "withdrawn", "current", "published", "replaced"]
    assert list_outcomes(store) == expected
    assert list_outcomes(store, limit=2, before=invalid_run.extraction_id) == expected[2:4]


def test_site_run_is_replaced_only_by_one_of_the_same_instant(store):
    add_attempt(store, "2026-01-05T10:00", pipeline="site", publish=False)
    for as_of in "2026-01-05T11:00", "2026-01-05T11:00":
        add_attempt(store, as_of, pipeline="site")
    assert list_outcomes(store, "site") == ["current", "replaced", "unpublished"]


def test_run_that_a_withdrawal_would_make_current(store):
    for as_of in "2026-01-05", "2026-01-12", "2026-01-19":
        add_attempt(store, as_of)
    withdraw(store, "2026-01-12")
    with store.connect() as connection:
        current_run, _, first_run = list_attempts(connection, "geo", "fi", 3)
        assert find_current_run_without(connection, current_run) == first_run
        assert find_current_run_without(connection, first_run) == current_run
