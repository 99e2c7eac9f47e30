"""Runs a DAG once for `geoab run`. Import it after `Home.configure_airflow`."""

import getpass
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airflow.api.common.trigger_dag import trigger_dag
from airflow.dag_processing.dagbag import DagBag
from airflow.exceptions import DagNotFound
from airflow.sdk import DAG, DagRunState
from airflow.utils.types import DagRunTriggeredByType

from geoab_tasks import resources
from geoab_tasks.config import Pipeline
from geoab_tasks.errors import GeoabError, NothingToDoError
from geoab_tasks.orchestration.names import get_dag_id
from geoab_tasks.orchestration.operators import TaskOperator, execute_in_process
from geoab_tasks.orchestration.standalone import metadata
from geoab_tasks.orchestration.standalone.airflow_cli import register_dags
from geoab_tasks.orchestration.standalone.execution_api import drop_unused_routes
from geoab_tasks.orchestration.standalone.home import Home
from geoab_tasks.orchestration.task_calls import CallExecutor, TaskCall, TaskResult
from geoab_tasks.window import Window

ProgressCallback = Callable[[str], None]
_PARSING_CONTEXT_VARIABLE = "_AIRFLOW_PARSING_CONTEXT_DAG_ID"  # `get_parsing_context` reads it


def run_dag(
    home: Home,
    pipeline: Pipeline,
    market: str,
    window: Window,
    report_progress: ProgressCallback,
    call_executor: CallExecutor | None,
) -> None:
    """Run the DAG, and pass each task's name to `report_progress` as it starts.

    A running scheduler would execute in-process tasks a second time, so it is given the run
    instead. Raises the first failed task's error, or NothingToDoError if the tasks were skipped.
    """
    dag_id, conf = get_dag_id(pipeline, market), {"as_of": window.as_of.isoformat()}
    if not _has_scheduler(home):
        with home.acquire_task_lock() as is_acquired, _limit_parsing(dag_id):
            if is_acquired:
                dag = DagBag(resources.DAGS_DIRECTORY / f"{pipeline}.py").dags[dag_id]
                assert isinstance(dag, DAG)
                executor = call_executor or execute_in_process
                return _run_in_process(dag, conf, report_progress, executor)
    return _run_on_scheduler(home, dag_id, conf, report_progress)


def _has_scheduler(home: Home) -> bool:
    return metadata.is_scheduler_alive() if home.config.airflow == "existing" else home.is_up()


@contextmanager
def _limit_parsing(dag_id: str) -> Iterator[None]:
    """Make DAG files create only `dag_id`, as on a worker. `DAG.test` stores every DAG it finds."""
    os.environ[_PARSING_CONTEXT_VARIABLE] = dag_id
    try:
        yield
    finally:
        del os.environ[_PARSING_CONTEXT_VARIABLE]


def _run_in_process(
    dag: DAG,
    conf: dict[str, str],
    report_progress: ProgressCallback,
    call_executor: CallExecutor,
) -> None:
    errors: list[Exception] = []

    def execute_task_call(task_id: str, call: TaskCall) -> TaskResult:
        report_progress(_format_task_id(task_id))
        try:
            return call_executor(call)
        except Exception as error:
            errors.append(error)
            raise
        except BaseException:  # Airflow catches it, and records only a failed task.
            message = f"The task {task_id} was interrupted by a signal or its timeout."
            errors.append(GeoabError(message))
            raise

    for task in dag.tasks:
        task.retries, task.on_failure_callback = 0, []  # fail fast in an interactive run
    drop_unused_routes()
    TaskOperator.call_executor = execute_task_call
    try:
        dag_run = dag.test(logical_date=None, run_conf=conf)
    finally:
        TaskOperator.call_executor = None
    if errors:
        raise errors[0]
    if dag_run.state != DagRunState.SUCCESS:
        raise GeoabError(f"The run of {dag.dag_id} ended in state {dag_run.state}.")


def _run_on_scheduler(
    home: Home, dag_id: str, conf: dict[str, str], report_progress: ProgressCallback
) -> None:
    report_progress("waiting for the scheduler")
    register_dags(home.config)
    try:
        triggered_run = trigger_dag(
            dag_id,
            conf=conf,
            triggered_by=DagRunTriggeredByType.CLI,
            triggering_user_name=getpass.getuser(),
        )
    except DagNotFound:
        raise GeoabError(f"Airflow has no DAG {dag_id}. Check its GEOAB_HOME.") from None
    assert triggered_run is not None
    metadata.drain_if_paused(dag_id)
    run_id, started_task_ids = triggered_run.run_id, set()
    while (run := metadata.find_run(dag_id, run_id)) and run.state in metadata.ACTIVE_STATES:
        if not _has_scheduler(home):
            raise GeoabError(f"The scheduler stopped. It resumes {run.run_id} when it starts.")
        for task in metadata.list_task_instances(run):
            has_started = task.start_date and task.state not in ("upstream_failed", "skipped")
            if has_started and task.task_id not in started_task_ids:
                started_task_ids.add(task.task_id)
                report_progress(_format_task_id(task.task_id))
        time.sleep(0.5)
    if run is None:
        raise GeoabError(f"The run of {dag_id} was deleted.")
    if reason := metadata.get_stop_reason(run):
        raise NothingToDoError(reason) if run.state == "success" else GeoabError(reason)


def _format_task_id(task_id: str) -> str:
    return task_id.rpartition(".")[2].replace("_", " ")
