"""The page that lists a market's runs, by pipeline."""

from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response
from sqlalchemy import Connection

from geoab_tasks.config import PIPELINES, Pipeline
from geoab_tasks.orchestration.names import get_dag_id
from geoab_tasks.orchestration.standalone import metadata
from geoab_tasks.orchestration.ui.access import Authorizer
from geoab_tasks.orchestration.ui.pages import MarketPages, Store
from geoab_tasks.runs.history import Attempt, Health, list_attempts, read_health

router = APIRouter()
_RECENT_RUN_COUNT = 5
_PAGE_RUN_COUNT = 50


@dataclass(frozen=True)
class PipelineHistory:
    pipeline: Pipeline
    dag_id: str
    health: Health
    attempts: list[Attempt]
    airflow_states: dict[str, str]  # by run id
    next_before: int | None  # the `before` of the next page, if there is one


@router.get("/markets/{market}/runs")
def show_runs(
    market: str,
    store: Store,
    authorizer: Authorizer,
    pipeline: Pipeline | None = None,
    before: int | None = None,
) -> Response:
    """Show each pipeline's recent runs or, with `pipeline`, a page of its runs."""
    if pipeline:
        authorizer.require_access(pipeline, market)
    elif not any(authorizer.is_authorized(name, market) for name in PIPELINES):
        raise HTTPException(403, f"You lack the permission to read any DAG of {market}.")
    pages = MarketPages(market, authorizer)
    pipelines = [pipeline] if pipeline else authorizer.list_readable_pipelines(pages.market)
    limit = _PAGE_RUN_COUNT if pipeline else _RECENT_RUN_COUNT
    with store.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")
        histories = [_read_history(connection, name, market, limit, before) for name in pipelines]
    return pages.render("history.html", histories=histories)


def _read_history(
    connection: Connection, pipeline: Pipeline, market: str, limit: int, before: int | None
) -> PipelineHistory:
    dag_id = get_dag_id(pipeline, market)
    health = read_health(connection, pipeline, market, metadata.get_dag_status(dag_id).succeeded_at)
    attempts = list_attempts(connection, pipeline, market, limit + 1, before)
    next_before = attempts[limit - 1].extraction_id if attempts[limit:] else None
    attempts = attempts[:limit]
    if before is None and health.current_run and health.current_run not in attempts:
        attempts.append(health.current_run)
    run_ids = [attempt.airflow_run_id for attempt in attempts if attempt.airflow_run_id]
    airflow_states = metadata.read_run_states(dag_id, run_ids)
    return PipelineHistory(pipeline, dag_id, health, attempts, airflow_states, next_before)
