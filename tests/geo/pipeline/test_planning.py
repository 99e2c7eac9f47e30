"""A plan beside the geo DAG's runs and launched experiments, on a real Postgres."""

import datetime as dt

import pandas as pd
import pytest

from geoab_tasks import geo
from geoab_tasks.config.requests import PlanRequest, WhatIfRequest
from geoab_tasks.errors import DataError, OutdatedRunError
from geoab_tasks.experiments.launch import LaunchRequest, launch_experiment
from geoab_tasks.geo.pipeline import planning, tasks
from geoab_tasks.geo.pipeline.plan_runs import start_plan_run
from geoab_tasks.runs.extraction import open_run
from tests.geo.pipeline.test_tasks import AS_OF, MARKET, fill_store, read_table
from tests.geo.support import TASKS, run_geo
from tests.support import make_market

SETTINGS = make_market()
IDS = list(MARKET.orders.columns[2:])
FIXED_ARMS = {"force_test": IDS[:7], "force_control": IDS[7:]}
PUBLISHED_TABLES = ["runs", "reports", "diagnostics", "current_geo_splits", "geo_assignments"]


def plan(store, as_of=AS_OF, market=SETTINGS, **options):
    request = PlanRequest(as_of=as_of, **options)
    return planning.run_plan(request, market, author="ada", store=store, warehouse=store)


def start_request(store, request, run_id="manual"):
    market = make_market(geo={"restarts": 10, "max_k": 4, "designs": 1})
    now = dt.datetime.now(dt.UTC)
    return start_plan_run(
        tasks.extract,
        request,
        market,
        now=now,
        run_id=run_id,
        author="ada",
        store=store,
        warehouse=store,
    )


def run_what_if(store, **options):
    run = start_request(store, WhatIfRequest(as_of=AS_OF, **options))
    for task in TASKS[1:]:
        task(run)
    return run


def launch(store, arms, start):
    request = LaunchRequest(name=f"from {start}", start=start, force=True)
    launched = launch_experiment(request, arms, SETTINGS, today=AS_OF, store=store, warehouse=store)
    return launched.experiment


def test_a_plan_adds_designs_and_changes_no_published_row(store):
    run_geo(fill_store(store), AS_OF - dt.timedelta(days=7))
    before = [read_table(store, table) for table in PUBLISHED_TABLES]
    for _ in range(2):
        report = plan(store, durations_days=[14, 28], test_shares=[0.3])

    for table, rows in zip(PUBLISHED_TABLES, before, strict=True):
        pd.testing.assert_frame_equal(read_table(store, table), rows)
    stored = read_table(store, "geo_design_locations").groupby("design_id").size()
    assert list(stored[report.table["design_id"]]) == [25, 25]
    assert "&lt;b&gt;$x^$" in report.html
    assert report.html.count("<script") == 1  # the frame's own
    for forbidden in ("<b>$x", ">nan<", ">None<"):
        assert forbidden not in report.html
    assert all(f"<td>{key}</td>" in report.html for key in [*MARKET.orders, "silent"])
    assert "Excluded: ads cannot be steered to it" in report.html

    plans = read_table(store, "plans").set_index("run_id")
    row = plans.loc[report.run_id]
    assert (len(plans), row["author"], row["html"]) == (2, "ada", report.html)
    assert PlanRequest.model_validate_json(row["request"]).durations_days == (14, 28)
    scenarios = read_table(store, "plan_scenarios").query(f"extraction_id == {row.extraction_id}")
    assert list(scenarios["mde"]) == pytest.approx(list(report.table["mde"]))


def test_a_plan_avoids_launched_experiments_during_its_longest_test(store):
    ids = MARKET.orders.sum().sort_values().index.drop(["p0000", "p0001"])
    split = geo.Split.from_locations(test=ids[:2], control=ids[2:4])
    launch(fill_store(store), split, AS_OF + dt.timedelta(days=21))
    for planned in plan(store, durations_days=[14, 28]).table["split"]:
        assert all("in the experiment" in planned.excluded[key] for key in split.locations)


def test_a_plan_applies_the_settings_and_the_validation(store):
    market = make_market(geo={"force_test": ["p0005"], "alternative": "greater"})
    [split] = plan(fill_store(store), market=market, durations_days=[14]).table["split"]
    assert "p0005" in split.test_locations
    assert split.alternative == "greater"
    with pytest.raises(DataError, match="failed validation"):
        plan(store, MARKET.get_date(30), durations_days=[14])


def test_a_back_dated_plan_avoids_a_test_that_starts_on_its_as_of(store):
    first = plan(fill_store(store), durations_days=[14])
    experiment = launch(store, first.table["design_id"][0], AS_OF)
    second = plan(store, durations_days=[14])
    assert f"from {experiment.final_day + dt.timedelta(days=1)}." in second.summary


@pytest.mark.parametrize("exclude_dates", [[], [MARKET.get_date(60)]])
def test_a_row_of_a_stored_design_has_the_mde_that_its_launch_gets(create_store, exclude_dates):
    store, options = fill_store(create_store()), {"durations_days": [14], **FIXED_ARMS}
    plan(store, MARKET.get_date(70), make_market(geo={"exclude_dates": exclude_dates}), **options)
    [row] = plan(store, **options).table.itertuples()
    [fresh_row] = plan(fill_store(create_store()), **options).table.itertuples()
    assert row.design_id == fresh_row.design_id
    assert row.mde != pytest.approx(fresh_row.mde, rel=0.01)
    assert launch(store, row.design_id, AS_OF).split.mde == pytest.approx(row.mde)


def test_a_back_dated_plan_warns_of_a_design_that_was_stored_with_later_data(store):
    options = {"durations_days": [14], **FIXED_ARMS}
    plan(fill_store(store), **options)
    report = plan(store, MARKET.get_date(70), **options)
    assert f"with later data, to {AS_OF - dt.timedelta(days=1)}" in " ".join(report.warnings)


def test_a_plan_adopts_a_design_that_was_stored_while_it_ran(store):
    options = {"durations_days": [14], **FIXED_ARMS}
    run = start_request(fill_store(store), PlanRequest(as_of=AS_OF, **options))
    planning.validate(run)
    planning.plan(run)
    plan(store, MARKET.get_date(70), **options)
    planning.publish_designs(run)
    rows = read_table(store, "plan_scenarios").query(f"extraction_id == {run.extraction_id}")
    [row] = rows.itertuples()
    assert launch(store, row.design_id, AS_OF).split.mde == pytest.approx(row.mde)


def test_an_invalid_request_stages_nothing(store):
    with pytest.raises(DataError, match="duration_days"):
        start_request(fill_store(store), WhatIfRequest(as_of=AS_OF, duration_days=0))
    assert read_table(store, "extractions").empty
    with pytest.raises(DataError, match="force_test: no location has the id 'nowhere'"):
        plan(store, force_test=["nowhere"])


def test_a_what_if_adds_launchable_designs_and_changes_no_published_row(store):
    run_geo(fill_store(store), AS_OF, report=True)
    plan(store, MARKET.get_date(70), durations_days=[14], **FIXED_ARMS)
    before = [read_table(store, table) for table in PUBLISHED_TABLES]
    run = run_what_if(store, duration_days=14, **FIXED_ARMS)
    for task in tasks.report, tasks.publish, tasks.report:  # as if cleared alone
        task(open_run(store, run.extraction_id))
    tasks.publish(run)

    for table, rows in zip(PUBLISHED_TABLES, before, strict=True):
        pd.testing.assert_frame_equal(read_table(store, table), rows)
    [what_if] = read_table(store, "plans").query("kind == 'what-if'").itertuples()
    assert "This is a what-if run, with its own duration_days" in what_if.html
    rows = read_table(store, "plan_scenarios").query(f"extraction_id == {run.extraction_id}")
    experiment = launch(store, rows["design_id"].iloc[0], AS_OF)
    assert experiment.split.duration_days == 14
    assert experiment.split.mde == pytest.approx(rows["mde"].iloc[0])


def test_a_plan_is_stored_only_after_validation_and_under_a_free_run_id(store):
    run_what_if(fill_store(store), duration_days=14)
    run = start_request(store, PlanRequest(as_of=AS_OF, durations_days=[7]))
    planning.plan(run)
    with pytest.raises(OutdatedRunError, match="has not passed validation"):
        planning.publish_designs(run)
    planning.validate(run)
    with pytest.raises(DataError, match="another DAG has stored a plan with run_id='manual'"):
        planning.publish_designs(run)
    assert list(read_table(store, "plans")["kind"]) == ["what-if"]


def test_with_a_budget_the_report_highlights_the_best_chance_and_not_the_least_mde(store):
    market = make_market(geo={"cost_per_incremental_order": 1}, readout={"currency": "SEK"})
    options = {"durations_days": [7, 28], "test_shares": [0.3]}
    spend = plan(fill_store(store), market=market, **options).table["spend_needed"].max()
    report = plan(store, market=market, budgets=[spend], **options)
    short, long = report.table.itertuples()
    assert (short.power > long.power, short.mde > long.mde) == (True, True)
    assert f"That is design {short.design_id}" in report.html
    assert f"{spend:,.0f} SEK" in report.html
