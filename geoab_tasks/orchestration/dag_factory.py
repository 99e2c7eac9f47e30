"""Creates one DAG per market. DAG files import this at every parse, so keep its imports fast."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

from airflow.sdk import DAG, CronTriggerTimetable, get_parsing_context
from airflow.sdk.definitions.param import ParamsDict

from geoab_tasks.config import Market, read_config
from geoab_tasks.errors import ConfigError
from geoab_tasks.orchestration.assets import list_published_assets
from geoab_tasks.orchestration.names import DagKind, get_dag_id, get_market_label
from geoab_tasks.orchestration.notifiers import notify_failure
from geoab_tasks.orchestration.parameters import build_params

MAX_RUNNING_PLANS = 2  # per market
_TASK_DEFAULTS = {
    "owner": "geoab",
    "retries": 3,
    "retry_delay": dt.timedelta(seconds=30),
    "retry_exponential_backoff": 2.0,
    "execution_timeout": dt.timedelta(hours=1),
    "on_failure_callback": notify_failure,
    "weight_rule": "upstream",  # a backfill finishes its started runs before it starts more
}


def iterate_market_dags(kind: DagKind, *, runbook: str | None) -> Iterator[DAG]:
    """Yield an empty DAG per market, with `runbook` as its documentation.

    After the caller has added the tasks, the task named `publish` gets the Assets as outlets.
    """
    config = read_config()
    requested_dag_id = get_parsing_context().dag_id  # a worker parses only its task's DAG
    for market_name in config.markets:
        if requested_dag_id not in (None, get_dag_id(kind, market_name)):
            continue
        try:
            market = config.get_market(market_name)
        except ConfigError as error:
            # Keep the DAG visible. Its first task fails with the same message.
            placeholder_market = Market(name="unknown", timezone="UTC")
            yield _create_dag(
                kind,
                market_name,
                placeholder_market,
                f"## Invalid settings\n\n```\n{error}\n```",
            )
            continue
        pipeline = "geo" if kind == "plan" else kind
        if pipeline in market.pipelines:
            dag = _create_dag(kind, market_name, market, runbook)
            yield dag
            for task in dag.tasks:
                task.params = ParamsDict()  # a copy of the DAG's, and slow to serialize
                if task.task_id.rpartition(".")[2] == "publish":
                    task.outlets = list(list_published_assets(pipeline, market_name))


def _create_dag(kind: DagKind, market_name: str, market: Market, runbook: str | None) -> DAG:
    settings: dict[str, Any]
    if kind == "plan":
        settings = {
            "schedule": None,
            "is_paused_upon_creation": False,
            "max_active_runs": MAX_RUNNING_PLANS,
            # An infeasible request concerns its author, who sees the cause on the plan's page.
            "default_args": _TASK_DEFAULTS | {"on_failure_callback": None},
        }
    else:
        timetable = CronTriggerTimetable(getattr(market, kind).schedule, timezone=market.timezone)
        settings = {"schedule": timetable, "default_args": _TASK_DEFAULTS}
    return DAG(
        get_dag_id(kind, market_name),
        start_date=dt.datetime(2000, 1, 1, tzinfo=dt.UTC),
        catchup=False,
        doc_md=runbook,
        tags={"geoab", kind, get_market_label(market_name)},
        params=build_params(kind),
        **settings,
    )
