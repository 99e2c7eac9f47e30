"""The page at /geoab/: the current result and data health of each market's pipelines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from geoab_tasks.config import PIPELINES, Config, Market, Pipeline, read_config
from geoab_tasks.errors import ConfigError
from geoab_tasks.orchestration.names import get_dag_id
from geoab_tasks.orchestration.standalone import metadata
from geoab_tasks.orchestration.ui.access import Authorizer, DagAuthorizer
from geoab_tasks.orchestration.ui.pages import Store, render_page
from geoab_tasks.runs.history import Health, read_health
from geoab_tasks.warehouse.statements import load_sql

router = APIRouter()
_CARD_ORDER: tuple[Pipeline, ...] = ("geo", "readout", "segments", "site")
_MAX_EXPERIMENT_COUNT = 6


@dataclass(frozen=True)
class PipelineSummary:
    pipeline: Pipeline
    dag_id: str
    status: metadata.DagStatus
    health: Health
    result_rows: Sequence[Any]


@dataclass(frozen=True)
class MarketSummary:
    name: str
    settings: Market | None = None
    pipelines: Sequence[PipelineSummary] = ()
    config_error: str | None = None


@router.get("/")
def show_overview(store: Store, authorizer: Authorizer) -> Response:
    config = read_config()
    with store.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")
        summaries = [_read_market(connection, config, name, authorizer) for name in config.markets]
    markets = [summary for summary in summaries if summary]
    return render_page("overview.html", markets=markets, authorizer=authorizer)


def _read_market(
    connection: Connection, config: Config, name: str, authorizer: DagAuthorizer
) -> MarketSummary | None:
    """Return None if the user may read none of the market's DAGs."""
    try:
        market = config.get_market(name)
    except ConfigError as error:
        is_readable = any(authorizer.is_authorized(pipeline, name) for pipeline in PIPELINES)
        return MarketSummary(name, config_error=str(error)) if is_readable else None
    pipelines = sorted(authorizer.list_readable_pipelines(market), key=_CARD_ORDER.index)
    summaries = [_read_pipeline(connection, pipeline, market) for pipeline in pipelines]
    return MarketSummary(name, market, summaries) if summaries else None


def _read_pipeline(connection: Connection, pipeline: Pipeline, market: Market) -> PipelineSummary:
    dag_id = get_dag_id(pipeline, market.name)
    status = metadata.get_dag_status(dag_id)
    health = read_health(connection, pipeline, market.name, status.succeeded_at)
    rows = _read_result_rows(connection, pipeline, market)
    return PipelineSummary(pipeline, dag_id, status, health, rows)


def _read_result_rows(connection: Connection, pipeline: Pipeline, market: Market) -> Sequence[Any]:
    if pipeline != "readout":
        return connection.execute(load_sql(f"overview/{pipeline}"), {"market": market.name}).all()
    from geoab_tasks.experiments.reporting.listing import list_experiments

    rows = list_experiments(connection, market, market.get_today())
    rows = [row for row in rows if not row.experiment.is_cancelled]
    return sorted(rows, key=lambda row: row.days_left is None)[:_MAX_EXPERIMENT_COUNT]
