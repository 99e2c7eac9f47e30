"""Reads plans from the results store and from Airflow, and designs with their figures."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from fastapi import HTTPException
from sqlalchemy import Connection, Row

from geoab_tasks.geo.reporting.scenarios import label_scenarios
from geoab_tasks.orchestration.names import get_dag_id
from geoab_tasks.orchestration.parameters import get_options, is_what_if
from geoab_tasks.orchestration.standalone import metadata
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.statements import load_sql


@dataclass(frozen=True)
class PlanRecord:
    """A plan or a what-if. Until it is stored it has only a run, and `geoab plan` makes none."""

    run_id: str
    kind: str
    author: str | None
    options: dict[str, Any]  # as given, so possibly invalid
    created_at: dt.datetime
    stored: Row[Any] | None  # of sql/plans/list.sql
    run: metadata.RunRecord | None


def list_plans(connection: Connection, market: str) -> list[PlanRecord]:
    """Return every stored plan, and the newest runs that are active or failed, newest first."""
    rows = connection.execute(load_sql("plans/list"), {"market": market, "run_id": None})
    stored = {row.run_id: row for row in rows}
    runs = {
        run.run_id: run
        for dag_id in (get_dag_id("geo", market), get_dag_id("plan", market))
        for run in metadata.list_unsuccessful_runs(dag_id)
        if _is_plan_run(run, market)
    }
    plans = [_build_record(stored.get(run_id), runs.get(run_id)) for run_id in stored | runs]
    return sorted(plans, key=lambda plan: plan.created_at, reverse=True)


def require_plan(connection: Connection, market: str, run_id: str) -> PlanRecord:
    """Respond with 404 unless the market has this plan."""
    parameters = {"market": market, "run_id": run_id}
    stored = connection.execute(load_sql("plans/list"), parameters).one_or_none()
    dag_ids = {"plan": get_dag_id("plan", market), "what-if": get_dag_id("geo", market)}
    runs = (
        metadata.find_run(dag_id, run_id)
        for kind, dag_id in dag_ids.items()
        if stored is None or stored.kind == kind
    )
    run = next((run for run in runs if run and _is_plan_run(run, market)), None)
    if stored is None and run is None:
        raise HTTPException(404, f"The market {market} has no plan {run_id}.")
    return _build_record(stored, run)


def read_assessments(
    connection: Connection,
    market: str,
    selection: Literal["current", "plans", "scenarios", "designs"],
    keys: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the rows of sql/plans/assessments.sql. `keys` are run ids, scenarios or design ids."""
    query = load_sql("plans/assessments", selection=selection)
    rows = read_frame(connection, query, market=market, keys=list(keys))
    return label_scenarios(rows.astype({"is_testable": bool}), rows["period_days"])


def read_locations(connection: Connection, market: str, design_ids: Sequence[str]) -> pd.DataFrame:
    """Return one row per design and location, by descending orders."""
    query = load_sql("plans/design_locations")
    rows = read_frame(connection, query, market=market, design_ids=list(design_ids))
    return rows.astype({"cell": "Int64"})


def to_records(rows: pd.DataFrame) -> list[dict[Any, Any]]:
    """Convert `rows` for a template, with None for a missing value."""
    return list(rows.astype(object).where(rows.notna(), None).to_dict("records"))


def _is_plan_run(run: metadata.RunRecord, market: str) -> bool:
    return run.dag_id == get_dag_id("plan", market) or is_what_if(run.dag_id, run.conf)


def _build_record(stored: Row[Any] | None, run: metadata.RunRecord | None) -> PlanRecord:
    if stored:
        return PlanRecord(
            stored.run_id,
            stored.kind,
            stored.author,
            stored.request,
            stored.started_at,
            stored,
            run,
        )
    assert run is not None
    kind = "what-if" if is_what_if(run.dag_id, run.conf) else "plan"
    options = get_options(run.conf)
    return PlanRecord(run.run_id, kind, run.triggering_user_name, options, run.run_after, None, run)
