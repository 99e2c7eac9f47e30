import json

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.loading import load
from geoab_tasks.site.pipeline import tasks
from geoab_tasks.site.pipeline.artifacts import VISITS
from tests.site.support import (
    NOON,
    TRAINING_TASKS,
    define_layout,
    make_headline_slot,
    read_diagnostics,
    read_model_totals,
    run_site,
    shift_noon,
)
from tests.support import execute_sql, make_market, run_query, run_tasks


def load_logs(store, **columns):
    rows = pd.DataFrame(columns)
    load(store, make_market(), "visits", rows.assign(visit_id=[f"v{i}" for i in rows.index]))


def test_logs_without_timestamps_give_a_policy_with_default_settings(geoab, shared_data):
    geoab("init", "--market", "us", "--timezone", "America/Chicago")
    assert "geoab load visits FILE --market us" in geoab("run", "site", "--market", "us")
    geoab("load", "visits", shared_data / "hillstrom" / "visits.csv.gz", "--market", "us")
    assert "64,000 visits" in geoab("run", "site", "--market", "us", "--as-of", "2026-03-02")
    policy = geoab.sql("select * from geoab.current_site_policy").astype({"probability": float})
    assert policy.groupby("cluster_id")["probability"].sum().round(6).eq(1).all()
    assert policy.groupby("variant_id")["probability"].sum().idxmax() == "Mens E-Mail"


def test_logs_with_too_few_conversions_give_no_winner(store, shared_data):
    load(store, make_market(), "visits", shared_data / "open_bandit" / "visits.csv.gz")
    run_site(store, NOON, report=True)
    assert not run_query(store, "select is_winner from geoab.site_clusters")["is_winner"].any()
    assert run_query(store, "select summary from geoab.reports")["summary"][0].startswith(
        "No winner"
    )


def test_logged_visits_have_a_waiting_period_and_are_counted_once(store):
    times = [shift_noon(-500), shift_noon(-61), shift_noon(-10), shift_noon(10)]
    load_logs(store, visited_at=times, variant=list("abab"), converted=[True, False, False, True])
    for as_of, expected in [
        (NOON, [2, 1, 1]),
        (NOON, [2, 1, 1]),
        (shift_noon(90), [4, 2, 0]),
    ]:
        run_site(store, as_of, report=True)
        query = "select visits, conversions, waiting_visits from geoab.current_site_results"
        assert run_query(store, query).values.tolist() == [expected]
        clusters = run_query(store, "select visits from geoab.current_site_clusters")
        assert clusters["visits"].sum() == expected[0]


def test_logs_are_ignored_once_the_site_has_slots(store):
    load_logs(store, variant=["a", "b"], converted=[1, 0])
    run_site(store, NOON)
    define_layout(store, make_headline_slot("Hello"), saved_at=shift_noon(5))
    assert list(read_diagnostics(run_site(store, shift_noon(15)))) == ["logs_ignored"]
    assert run_query(store, "select visits from geoab.current_site_clusters")["visits"].sum() == 0


@pytest.mark.parametrize("row_count", [100, 101])
def test_only_the_newest_max_visits_are_used_with_a_warning(store, row_count):
    times = [shift_noon(-100 - index) for index in range(row_count)]
    load_logs(store, visited_at=times, variant="a", converted=[i == 100 for i in range(row_count)])
    run = run_site(store, NOON, max_visits=100)
    assert read_model_totals(store) == (100, 0)
    assert ("visits_fit_in_one_run" in read_diagnostics(run)) == (row_count > 100)


def test_feature_types_are_preserved(store):
    load_logs(store, variant=["a", "b"], converted=[1, 0], age=[31, None], zip=["007", "120"])
    run = run_tasks(store, "site", NOON, tasks.extract)
    features = [json.loads(text) for text in run.read_frame(VISITS)["features"]]
    assert features == [{"age": 31, "zip": "007"}, {"age": None, "zip": "120"}]


@pytest.mark.parametrize(
    ("rows", "pattern"),
    [
        (
            "select i, 'v' || i, true, null from generate_series(1, 300) i",
            "variants_are_few_enough: .*300.*256",
        ),
        ("values (1, 'a', true, null), (1, 'b', false, null)", "visit_ids_are_unique: 1 "),
        (
            "values (1, 'a', true, null), (2, '', true, null), (3, 'b', null, null)",
            "visits_are_complete: 2 of 3 ",
        ),
        ("values (1, 'a', true, timestamptz '2030-01-01')", "visits_exist: .*as_of"),
    ],
)
def test_invalid_logs_fail_validation(store, rows, pattern):
    columns = "visit_id int, variant text, converted boolean, visited_at timestamptz"
    execute_sql(store, f"create table logs ({columns})")
    execute_sql(store, f"insert into logs {rows}")
    market = make_market(sources={"visits": {"table": "logs"}})
    with pytest.raises(DataError, match=pattern):
        run_tasks(store, "site", NOON, tasks.extract, *TRAINING_TASKS, market=market)
