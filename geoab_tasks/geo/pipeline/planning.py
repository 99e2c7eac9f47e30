"""The plan DAG's tasks, which `geoab plan` calls too. A plan adds designs, and publishes no run."""

import datetime as dt
import uuid
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from sqlalchemy import Engine, text

from geoab_tasks.config import Market
from geoab_tasks.config.requests import PlanRequest
from geoab_tasks.config.scenarios import Scenarios
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.geo.design.planner import Planner
from geoab_tasks.geo.design.results import summarize_locations
from geoab_tasks.geo.pipeline import tasks
from geoab_tasks.geo.pipeline.artifacts import (
    AVAILABILITY,
    DESIGN_INPUTS,
    LOCATIONS,
    ORDER_SOURCE,
    ORDERS,
    PLAN_ORIGIN,
    PLAN_SPLITS,
    PLAN_TABLE,
)
from geoab_tasks.geo.pipeline.extraction import read_staged_daily, read_staged_locations
from geoab_tasks.geo.pipeline.methods import load_inputs
from geoab_tasks.geo.pipeline.plan_runs import (
    add_plan_designs,
    read_stored_splits,
    start_plan_run,
    store_plan,
)
from geoab_tasks.geo.reporting.scenarios import Plan, list_plan_caveats, summarize_plan
from geoab_tasks.parallel import limit_blas_threads
from geoab_tasks.runs.report import store_report
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.warehouse.databases import Warehouse

_PLAN = (ORDERS, LOCATIONS, AVAILABILITY, ORDER_SOURCE, PLAN_ORIGIN, PLAN_TABLE, PLAN_SPLITS)

extract, validate = tasks.extract, tasks.validate


@declare_task(reads=[*DESIGN_INPUTS, ORDER_SOURCE, PLAN_ORIGIN], writes=[PLAN_TABLE, PLAN_SPLITS])
@limit_blas_threads()
def plan(run: Run) -> None:
    scenarios, metric_errors = _read_scenarios(run), run.read_json(ORDER_SOURCE).metric_errors
    if scenarios.assumed_return and scenarios.return_metric in metric_errors:
        raise DataError(metric_errors[scenarios.return_metric])
    table = Planner(
        load_inputs(run, read_staged_locations(run), "search"),
        scenarios,
        find_stored_split=lambda design_id: read_stored_splits(run, [design_id]).get(design_id),
    ).build_table()
    run.write_frame(PLAN_TABLE, table.drop(columns="split"))
    run.write_json(PLAN_SPLITS, {split.design_id: split for split in table["split"]})


@declare_task(reads=_PLAN)
def publish_designs(run: Run) -> None:
    planned = _read_plan(run)
    designs = planned.table.drop_duplicates("design_id").assign(method="search")
    if not add_plan_designs(run, designs, planned.location_summary):
        plan(run)
        planned = _read_plan(run)
    for caveat in list_plan_caveats(planned):
        run.add_diagnostic(Diagnostic("design_note", "warning", caveat))
    store_plan(run, planned.rows)


@declare_task(reads=_PLAN)
def report(run: Run) -> None:
    from geoab_tasks.geo.reporting.plan import build_plan_context

    planned = _read_plan(run)
    store_report(
        run,
        "geoab_tasks.geo.reporting",
        "plan.html",
        summary=summarize_plan(planned),
        **build_plan_context(planned),
    )


@dataclass(frozen=True, eq=False)
class PlanReport:
    run_id: str
    table: pd.DataFrame  # as from `geo.plan_scenarios`
    summary: str
    warnings: list[str]
    html: str


def run_plan(
    request: PlanRequest,
    market: Market,
    *,
    author: str,
    store: Engine,
    warehouse: Warehouse,
    report_progress: Callable[[str], None] = lambda task_name: None,
) -> PlanReport:
    """Call the DAG's tasks in this process. `report_progress` gets each task's name."""
    run_id = f"cli__{uuid.uuid4().hex[:12]}"
    report_progress("extract")
    run = start_plan_run(
        extract,
        request,
        market,
        now=dt.datetime.now(dt.UTC),
        run_id=run_id,
        author=author,
        store=store,
        warehouse=warehouse,
    )
    for task in validate, plan, publish_designs, report:
        report_progress(task.declaration.task_name.replace("_", " "))
        task(run)
    query = text("select summary, html from geoab.plans where extraction_id = :extraction_id")
    with store.connect() as connection:
        summary, html = connection.execute(query, run.keys).one()
    return PlanReport(run_id, _read_table(run), summary, run.read_extraction().warnings, html)


def _read_scenarios(run: Run) -> Scenarios:
    return PlanRequest.from_options(run.read_json(PLAN_ORIGIN).options).build_scenarios(run.market)


def _read_table(run: Run) -> pd.DataFrame:
    table, splits = run.read_frame(PLAN_TABLE), run.read_json(PLAN_SPLITS)
    return table.assign(split=[splits[design_id] for design_id in table["design_id"]])


def _read_plan(run: Run) -> Plan:
    return Plan(
        table=_read_table(run),
        scenarios=_read_scenarios(run),
        market=run.market,
        start=run.read_json(AVAILABILITY).start,
        period_days=run.read_json(ORDER_SOURCE).period_days,
        location_summary=summarize_locations(
            read_staged_daily(run), read_staged_locations(run), run.market.geo.group_by
        ),
    )
