import datetime as dt
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks.errors import DataError, NothingToDoError
from geoab_tasks.runs.withdrawal import withdraw_runs
from geoab_tasks.site.pipeline import tasks
from geoab_tasks.site.pipeline.artifacts import SNAPSHOT
from geoab_tasks.site.serving.policy_reader import read_serving_policy
from geoab_tasks.site.storage.checkpoints import read_checkpoint
from tests.site.support import (
    NOON,
    define_layout,
    extract_numbers,
    make_headline_slot,
    make_visit,
    make_visits,
    read_diagnostics,
    read_model_totals,
    read_result_totals,
    read_visits,
    record_visits,
    run_site,
    shift_noon,
)
from tests.support import allow_future_as_of, execute_sql, make_market, run_query, run_tasks

MINUTES_PER_DAY = 24 * 60


@pytest.fixture
def site_store(store):
    define_layout(store, make_headline_slot("Hello", "Welcome"))
    return store


def read_policy(store):
    return run_query(
        store, "select * from geoab.current_site_policy order by cluster_id, variant_id"
    )


def list_published_cutoffs(store):
    return run_query(store, "select cutoff from geoab.runs order by 1")["cutoff"].tolist()


def test_market_without_a_site_is_skipped_and_leaves_no_extraction(store):
    with pytest.raises(NothingToDoError, match="geoab load visits"):
        run_site(store, NOON)
    assert run_query(store, "select * from geoab.extractions").empty


def test_site_without_visits_gets_a_uniform_policy_and_a_report(site_store):
    run = run_site(site_store, NOON, report=True)
    assert read_policy(site_store)["probability"].tolist() == pytest.approx([1 / 3] * 3, abs=0.05)
    assert "Too early" in run_query(site_store, "select summary from geoab.reports")["summary"][0]
    assert run.read_extraction().warnings == []


def test_visit_is_counted_only_after_its_waiting_period(site_store):
    record_visits(
        site_store,
        [
            make_visit("a", shift_noon(-10), converted_at=shift_noon(-5)),
            make_visit("b", shift_noon(-10)),
        ],
    )
    run_site(site_store, NOON)
    assert (read_result_totals(site_store), read_model_totals(site_store)) == ((0, 0, 2, 1), (0, 0))
    run_site(site_store, shift_noon(60))
    assert (read_result_totals(site_store), read_model_totals(site_store)) == ((2, 1, 0, 0), (2, 1))


def test_late_conversion_is_credited_once_to_the_date_of_its_visit(site_store):
    record_visits(
        site_store, [make_visit("a", shift_noon(-90), converted_at=shift_noon(2 * MINUTES_PER_DAY))]
    )
    run_site(site_store, NOON)
    assert read_model_totals(site_store) == (1, 0)
    for offset in (2 * MINUTES_PER_DAY + 15, 2 * MINUTES_PER_DAY + 30):
        run_site(site_store, shift_noon(offset))
        assert read_model_totals(site_store) == (1, 1)
    days = run_query(site_store, "select date, visits, conversions from geoab.current_site_days")
    assert days.values.tolist() == [[pd.Timestamp(NOON.date()), 1, 1]]


def test_rerun_and_backfill_leave_the_live_policy_unchanged(site_store):
    record_visits(
        site_store, make_visits(shift_noon(-200)) + make_visits(shift_noon(-50), id_prefix="w")
    )
    run_site(site_store, NOON)
    run_site(site_store, shift_noon(15))
    live_policy = read_policy(site_store)
    assert read_model_totals(site_store) == (600, 100)
    headlines = live_policy["page"].map(lambda page: json.loads(page)["headline"])
    shares = live_policy.groupby(headlines)["probability"].sum()
    assert shares.get("Hello", 0) < 0.05 < shares["Welcome"]
    for as_of in (shift_noon(15), NOON, shift_noon(-100)):
        run_site(site_store, as_of)
        pd.testing.assert_frame_equal(read_policy(site_store), live_policy)
    run_site(site_store, shift_noon(30))
    assert read_model_totals(site_store) == (600, 100)


@settings(max_examples=5)
@given(
    st.lists(st.tuples(st.integers(0, 200), st.none() | st.integers(0, 200)), min_size=1),
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from([0, 30, 90])), max_size=3),
)
def test_runs_in_any_order_count_every_event_once(create_store, events, runs):
    store = create_store()
    define_layout(store, make_headline_slot("Hello"))
    record_visits(
        store,
        [
            make_visit(
                f"v{i}",
                shift_noon(offset),
                converted_at=None if lag is None else shift_noon(offset + lag),
            )
            for i, (offset, lag) in enumerate(events)
        ],
    )
    for quarter, wait_minutes in [*runs, (40, 60)]:
        run_site(store, shift_noon(15 * quarter), wait_minutes=wait_minutes)
    expected = len(events), sum(lag is not None for _, lag in events)
    assert read_model_totals(store) == read_result_totals(store)[:2] == expected


def test_holdout_is_used_for_the_lift_and_excluded_from_training(site_store):
    visited_at = shift_noon(-200)
    holdout_visits = [
        make_visit(
            f"h{i}", visited_at, is_holdout=True, converted_at=visited_at if i < 12 else None
        )
        for i in range(144)
    ]
    record_visits(site_store, make_visits(visited_at, 1200) + holdout_visits)
    run_site(site_store, NOON, report=True)
    assert read_model_totals(site_store) == (1200, 200)
    result = run_query(site_store, "select * from geoab.current_site_results").iloc[0]
    assert result["lift_low"] < result["lift"] == pytest.approx(1.0)
    assert "+100.0%" in run_query(site_store, "select html from geoab.reports")["html"][0]


def test_future_dated_run_loses_no_visit_and_is_superseded(site_store):
    with allow_future_as_of():
        run_site(site_store, "2200-01-01", wait_minutes=0)
    record_visits(site_store, [make_visit("a", dt.datetime.now(dt.UTC))])
    now = dt.datetime.now(dt.UTC)
    run_site(site_store, now, wait_minutes=0)
    assert list_published_cutoffs(site_store) == [now]
    assert read_model_totals(site_store) == (1, 0)


def test_changed_method_resets_the_optimizer_and_keeps_daily_counts(site_store):
    record_visits(site_store, make_visits(shift_noon(-200)))
    run_site(site_store, NOON)
    run = run_site(site_store, shift_noon(15), method="proportional")
    assert "optimizer_reset" in read_diagnostics(run)
    assert read_model_totals(site_store) == read_result_totals(site_store)[:2] == (300, 50)
    assert read_policy(site_store)["probability"].sum() == pytest.approx(1)


def test_serving_policy_equals_the_published_one_and_reflects_edits_immediately(site_store):
    def read_served_variants():
        with site_store.connect() as connection:
            return read_serving_policy(connection, make_market()).policy.to_frame()

    record_visits(site_store, make_visits(shift_noon(-200)))
    run_site(site_store, NOON)
    by_variant = read_served_variants().sort_values("variant_id")
    assert by_variant["probability"].tolist() == read_policy(site_store)["probability"].tolist()
    define_layout(site_store, make_headline_slot("Hello", "Hi"))
    assert "Welcome" not in {page["headline"] for page in read_served_variants()["page"]}


def test_expired_runs_and_visits_are_pruned_but_remain_in_the_totals(site_store):
    record_visits(
        site_store,
        [make_visit("old", shift_noon(-5 * MINUTES_PER_DAY)), make_visit("new", shift_noon(-100))],
    )
    retention = {"retention_days": 3, "conversion_days": 3, "sticky_days": 1}
    offsets = [-4 * MINUTES_PER_DAY, -2 * MINUTES_PER_DAY, -2 * MINUTES_PER_DAY + 15, -30, -15, 0]
    for offset in offsets:
        execute_sql(site_store, "update geoab.runs set published_at = now() - interval '2 hours'")
        run = run_site(site_store, shift_noon(offset), **retention)
    retained_runs = [shift_noon(offset) for offset in offsets[2:]]
    assert list_published_cutoffs(site_store) == retained_runs
    policies = run_query(site_store, "select distinct as_of from geoab.site_policy order by 1")
    assert policies["as_of"].tolist() == retained_runs
    assert read_visits(site_store)["user_id"].tolist() == ["new"]
    assert read_result_totals(site_store)[0] == 2
    staged = run_query(site_store, "select distinct extraction_id from geoab.staging")
    assert staged["extraction_id"].tolist() == [run.extraction_id]


def test_drops_in_holdout_and_visits_are_reported(site_store):
    record_visits(site_store, make_visits(shift_noon(-200), 600))
    run_site(site_store, NOON)
    diagnostics = read_diagnostics(run_site(site_store, shift_noon(15)))
    assert extract_numbers(diagnostics["holdout_has_its_share"]) == [0, 60]
    assert "visits_keep_coming" not in diagnostics
    later_run = run_site(site_store, shift_noon(3 * MINUTES_PER_DAY))
    assert "visits_keep_coming" in read_diagnostics(later_run)


def test_invalid_probability_fails_validation(site_store):
    record_visits(site_store, [make_visit("a", shift_noon(-10)) | {"probability": 7.0}])
    with pytest.raises(DataError, match="probabilities_are_valid: 1 "):
        run_site(site_store, NOON)
    assert list_published_cutoffs(site_store) == []


def test_run_ignores_layouts_saved_after_its_cutoff(site_store):
    define_layout(site_store, make_headline_slot("Later"), saved_at=shift_noon(5))
    run = run_tasks(site_store, "site", NOON, tasks.extract)
    assert run.read_json(SNAPSHOT).choices["headline"][1:] == ["Hello", "Welcome"]


def test_withdrawn_checkpoint_is_not_resumed(site_store):
    record_visits(site_store, make_visits(shift_noon(-200)))
    run_site(site_store, NOON)
    run_site(site_store, shift_noon(15))
    as_of = shift_noon(15).isoformat()
    assert withdraw_runs(site_store, "site", make_market(), as_of, author="ana", reason="bots") == 1
    with site_store.connect() as connection:
        assert read_checkpoint(connection, "fi", before=shift_noon(30)).as_of == NOON
    run_site(site_store, shift_noon(30))
    assert len(run_query(site_store, "table geoab.withdrawn_runs")) == 1
