"""Serves a run's report, or the reason why it has none."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse
from markupsafe import Markup
from sqlalchemy import Connection, Engine, text

from geoab_tasks.config import Pipeline, read_config
from geoab_tasks.orchestration.links import get_market_url
from geoab_tasks.orchestration.names import get_dag_id, map_dag_ids, map_plan_dag_ids
from geoab_tasks.orchestration.parameters import is_what_if
from geoab_tasks.orchestration.standalone import metadata
from geoab_tasks.orchestration.ui.access import Authorizer, DagAuthorizer, Method
from geoab_tasks.orchestration.ui.pages import (
    MarketPages,
    Store,
    add_refresh,
    build_attachment,
    render_page,
)
from geoab_tasks.reports.page import extract_main_content
from geoab_tasks.runs.data_docs import read_data_docs
from geoab_tasks.runs.history import (
    Attempt,
    find_attempt,
    find_current_run,
    find_latest_attempt_of_run,
    read_failed_checks,
)
from geoab_tasks.warehouse.statements import load_sql

router = APIRouter()
_SUBJECT_QUERIES = {"geo": "overview/report_designs", "readout": "overview/report_experiments"}


@router.get("/dags/{dag_id}/runs/{run_id:path}")
def show_run_report(dag_id: str, run_id: str, store: Store, authorizer: Authorizer) -> Response:
    """Serve the Report tab, which refreshes itself while the run is queued or running."""
    config = read_config()
    plan_dags = map_plan_dag_ids(config)
    known_dags = map_dag_ids(config)
    known_dags |= {plan_dag_id: ("geo", market) for plan_dag_id, market in plan_dags.items()}
    if dag_id not in known_dags:
        raise HTTPException(404, f"{dag_id} is not one of geoab's DAGs.")
    pipeline, market = known_dags[dag_id]
    authorizer.require_access(pipeline, market)
    run = metadata.find_run(dag_id, run_id)
    if dag_id in plan_dags or (run and is_what_if(dag_id, run.conf)):
        return RedirectResponse(get_market_url(market, "plans", run_id), 303)
    if run is not None and run.state in metadata.ACTIVE_STATES:
        progress = metadata.get_run_progress(run)
        return add_refresh(render_page("no_report.html", run=run, progress=progress))
    with store.connect() as connection:
        attempt = find_latest_attempt_of_run(connection, pipeline, market, run_id)
    if attempt is not None:
        return _render_report(store, authorizer, attempt.extraction_id, run)
    if run is None:
        raise HTTPException(404, f"{dag_id} has no run {run_id}.")
    return render_page("no_report.html", run=run, reason=metadata.get_stop_reason(run))


@router.get("/reports/{extraction_id}")
def show_extraction_report(extraction_id: int, store: Store, authorizer: Authorizer) -> Response:
    return _render_report(store, authorizer, extraction_id, None)


@router.get("/reports/{extraction_id}/download")
def download_report(extraction_id: int, store: Store, authorizer: Authorizer) -> Response:
    attempt, pipeline = require_attempt(store, authorizer, extraction_id)
    with store.connect() as connection:
        html = _read_report(connection, attempt)
    if html is None:
        raise HTTPException(404, f"Run {extraction_id} has no report.")
    return build_attachment(f"{pipeline}-{attempt.market}-{attempt.as_of}.html", html, "text/html")


def require_attempt(
    store: Engine, authorizer: DagAuthorizer, extraction_id: int, method: Method = "GET"
) -> tuple[Attempt, Pipeline]:
    """Respond with 404 unless a pipeline has this extraction, and 403 without its permission."""
    with store.connect() as connection:
        attempt = find_attempt(connection, extraction_id)
    if attempt is None or attempt.pipeline == "plan":
        raise HTTPException(404, f"There is no run {extraction_id}.")
    authorizer.require_access(attempt.pipeline, attempt.market, method)
    return attempt, attempt.pipeline


def _render_report(
    store: Engine, authorizer: DagAuthorizer, extraction_id: int, run: metadata.RunRecord | None
) -> Response:
    attempt, pipeline = require_attempt(store, authorizer, extraction_id)
    dag_id = get_dag_id(pipeline, attempt.market)
    if run is None and attempt.airflow_run_id:
        run = metadata.find_run(dag_id, attempt.airflow_run_id)
    with store.connect() as connection:
        html = _read_report(connection, attempt)
        has_data_docs = read_data_docs(connection, extraction_id) is not None
        if html is None:
            return render_page(
                "no_report.html",
                run=run,
                attempt=attempt,
                reason=run and run.state == "failed" and metadata.get_stop_reason(run),
                has_data_docs=has_data_docs,
                failed_checks=read_failed_checks(connection, attempt),
            )
        query_name = _SUBJECT_QUERIES.get(pipeline)
        subjects = connection.execute(load_sql(query_name), vars(attempt)) if query_name else ()
        return MarketPages(attempt.market, authorizer).render(
            "stored_report.html",
            content=Markup(extract_main_content(html)),
            attempt=attempt,
            run=run,
            current_run=find_current_run(connection, pipeline, attempt.market),
            has_data_docs=has_data_docs,
            subjects=list(subjects),
        )


def _read_report(connection: Connection, attempt: Attempt) -> str | None:
    query = text("select html from geoab.reports where extraction_id = :extraction_id")
    return connection.execute(query, vars(attempt)).scalar_one_or_none()
