"""Starts and stores what plans and what-if runs share: an extraction of the kind "plan"."""

import datetime as dt
import json
from collections.abc import Callable, Iterable

import pandas as pd
from sqlalchemy import Engine

from geoab_tasks.config import Market
from geoab_tasks.config.requests import (
    LOCATION_ROLES,
    DesignRequest,
    InvalidRequestError,
    PlanRequest,
)
from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.split import Split, load_split
from geoab_tasks.geo.pipeline.artifacts import AVAILABILITY, ORDER_SOURCE, PLAN_ORIGIN, PlanOrigin
from geoab_tasks.geo.pipeline.extraction import read_staged_locations
from geoab_tasks.geo.pipeline.tables import add_designs
from geoab_tasks.runs.extraction import start_run
from geoab_tasks.runs.publish import Partition, require_validation
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.task import declare_task
from geoab_tasks.warehouse.copy import write_frame
from geoab_tasks.warehouse.databases import Warehouse
from geoab_tasks.warehouse.sources import Sources
from geoab_tasks.warehouse.statements import acquire_lock, load_sql

_SCENARIO_COLUMNS = [
    *("duration_days", "test_share", "budget", "design_id", "actual_share", "test_count", "mde"),
    *("incremental_needed", "spend_needed", "expected_lift", "power", "break_even_chance"),
    *("is_testable", "reason", "is_best"),
]


def start_plan_run(
    extract_task: Callable[[Run, Sources], None],
    request: DesignRequest,
    market: Market,
    *,
    now: dt.datetime,
    run_id: str,
    author: str | None,
    store: Engine,
    warehouse: Warehouse,
) -> Run:
    """Call `extract_task` with the request's settings. An invalid request stages nothing."""
    settings, window = request.resolve(market, now)
    is_plan = isinstance(request, PlanRequest)
    origin = PlanOrigin("plan" if is_plan else "what-if", run_id, author, request.to_options())

    def extract_with_origin(run: Run, sources: Sources) -> None:
        run.write_json(PLAN_ORIGIN, origin)
        if not is_plan:
            message = (
                f"This is a what-if run, with its own {format_list(origin.overrides, 12)}. Its "
                "designs can be launched, and the published split stays as it was."
            )
            run.add_diagnostic(Diagnostic("what_if", "info", message))
        extract_task(run, sources)
        _require_known_locations(request, set(read_staged_locations(run)["location_id"]))

    return start_run(
        extract_with_origin,
        "plan",
        settings,
        window,
        store=store,
        warehouse=warehouse,
        airflow_run_id=run_id,
    )


def read_stored_splits(run: Run, design_ids: Iterable[str]) -> dict[str, Split]:
    """Return the designs among `design_ids` that are stored, by id."""
    values = run.keys | {"design_ids": list(design_ids)}
    with run.store.connect() as connection:
        rows = connection.execute(load_sql("plans/stored_splits"), values)
        return {row.design_id: load_split(row.split) for row in rows}


def add_plan_designs(run: Run, designs: pd.DataFrame, location_summary: pd.DataFrame) -> bool:
    """Store the new `designs`, as `add_designs` does. Return whether their figures still hold.

    They do not if a concurrent run has stored one of the ids with another calibration.
    """
    require_validation(run)
    with run.store.begin() as connection:
        acquire_lock(connection, "geo", run.market.name)
        add_designs(Partition(run, connection), designs, location_summary)
    stored = read_stored_splits(run, designs["design_id"])
    return all(
        split.calibration == stored[split.design_id].calibration for split in designs["split"]
    )


@declare_task(reads=[PLAN_ORIGIN, AVAILABILITY, ORDER_SOURCE])
def store_plan(run: Run, scenarios: pd.DataFrame) -> None:
    """Write geoab.plans and geoab.plan_scenarios. A column that `scenarios` lacks is null."""
    origin, settings = run.read_json(PLAN_ORIGIN), run.market.geo
    values = {
        "run_id": origin.run_id,
        "kind": origin.kind,
        "author": origin.author,
        "request": json.dumps(origin.options),
        "start_date": run.read_json(AVAILABILITY).start,
        "metric": settings.metric,
        "alternative": settings.alternative,
        "period_days": run.read_json(ORDER_SOURCE).period_days,
    }
    rows = scenarios.reindex(columns=_SCENARIO_COLUMNS).assign(
        position=range(1, len(scenarios) + 1),
        extraction_id=run.extraction_id,
        market=run.market.name,
    )
    with run.store.begin() as connection:
        if not connection.execute(load_sql("plans/add_plan"), run.keys | values).rowcount:
            raise DataError(
                f"A run of another DAG has stored a plan with run_id={origin.run_id!r}. Trigger "
                "this run again with another id."
            )
        write_frame(connection, "geoab", "plan_scenarios", rows)


def _require_known_locations(request: DesignRequest, known_ids: set[str]) -> None:
    messages = {
        role: f"no location has the id {format_list(map(repr, unknown_ids))}."
        for role in LOCATION_ROLES
        if (unknown_ids := set(getattr(request, role)) - known_ids)
    }
    if messages:
        raise InvalidRequestError(messages)
