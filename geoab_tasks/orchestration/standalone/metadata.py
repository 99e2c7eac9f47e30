"""Queries and updates Airflow's metadata database. Import it after `Home.configure_airflow`."""

import datetime as dt
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

from airflow.api.common.trigger_dag import trigger_dag
from airflow.exceptions import DagRunAlreadyExists
from airflow.jobs.job import most_recent_job
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from geoab_tasks.errors import ConfigError
from geoab_tasks.orchestration.operators import ERROR_MESSAGE_KEY
from geoab_tasks.orchestration.parameters import is_what_if

ACTIVE_STATES = ("queued", "running")
MAX_SCANNED_RUNS = 50


@dataclass(frozen=True)
class RunRecord:
    """The attributes of a `DagRun`, with the state "failed" for every run that a user stopped.

    Airflow skips the tasks of a stopped run, and calls it a success if the user chose that state,
    or if the scheduler updated the run concurrently. A task that skips itself leaves a message.
    """

    id: int
    dag_id: str
    run_id: str
    state: str
    conf: dict[str, Any] | None
    run_after: dt.datetime
    start_date: dt.datetime | None
    end_date: dt.datetime | None
    triggering_user_name: str | None


@dataclass(frozen=True)
class DagStatus:
    is_paused: bool
    latest_run: RunRecord | None  # by run_after, without what-if runs

    @property
    def succeeded_at(self) -> dt.datetime | None:
        """The start of the latest run if it succeeded, which it does with nothing to publish."""
        run = self.latest_run
        return run.start_date if run and run.state == "success" else None


@dataclass(frozen=True)
class RunProgress:
    """The state of a DAG run, for the macro in ui/templates/progress.html."""

    run: RunRecord
    task_states: dict[str, str | None]  # by task id, in the DAG's order
    is_paused: bool
    is_scheduler_alive: bool

    @property
    def is_active(self) -> bool:
        return self.run.state in ACTIVE_STATES


def is_scheduler_alive() -> bool:
    job = most_recent_job("SchedulerJob")
    return job is not None and job.is_alive()


def drain_if_paused(dag_id: str) -> None:
    """Let a paused DAG finish its queued runs and then pause again, without scheduling any."""
    with create_session() as session:
        # The lock waits for a scheduler that is pausing the DAG at the end of an earlier drain.
        dag = session.get(DagModel, dag_id, with_for_update=True)
        if dag is not None and dag.is_paused:
            DagModel.start_drain(dag_id, session=session)


def trigger_run(dag_id: str, *, run_id: str, conf: Mapping[str, Any], author: str) -> None:
    """Queue a run, unless `run_id` exists. A paused DAG executes it, and then pauses again.

    Raises ConfigError if Airflow has not parsed the DAG, or no longer finds it.
    """
    with create_session() as session:
        is_stale = session.scalar(select(DagModel.is_stale).filter_by(dag_id=dag_id))
    if is_stale is not False:  # The scheduler would leave a stale DAG's run queued.
        raise ConfigError(
            f"Airflow has no DAG {dag_id}. Its DAG processor adds a new market's DAGs within "
            "minutes; if not, see the import errors on Airflow's home page."
        )
    try:
        with suppress(DagRunAlreadyExists):
            trigger_dag(
                dag_id,
                run_id=run_id,
                conf=dict(conf),
                triggered_by=DagRunTriggeredByType.UI,
                triggering_user_name=author,
            )
    except IntegrityError:  # A concurrent request may have inserted the same run_id.
        if find_run(dag_id, run_id) is None:
            raise
    drain_if_paused(dag_id)


def list_task_instances(run: RunRecord) -> list[TaskInstance]:
    return DagRun.fetch_task_instances(run.dag_id, run.run_id)


def get_run_progress(run: RunRecord) -> RunProgress:
    with create_session() as session:
        is_paused = session.scalar(select(DagModel.is_paused).filter_by(dag_id=run.dag_id))
    # geoab's DAGs weight a task by the number of its upstream tasks.
    tasks = sorted(list_task_instances(run), key=lambda task: task.priority_weight or 0)
    task_states = {task.task_id: task.state for task in tasks}
    return RunProgress(run, task_states, bool(is_paused), is_scheduler_alive())


def find_run(dag_id: str, run_id: str) -> RunRecord | None:
    with create_session() as session:
        run = session.scalar(select(DagRun).filter_by(dag_id=dag_id, run_id=run_id))
        return _build_record(session, run) if run else None


def find_newest_run(dag_id: str) -> RunRecord | None:
    """Return the run that was created last."""
    query = select(DagRun).filter_by(dag_id=dag_id).order_by(DagRun.id.desc()).limit(1)
    with create_session() as session:
        run = session.scalar(query)
        return _build_record(session, run) if run else None


def read_run_authors(dag_id: str, run_ids: Collection[str]) -> dict[str, str]:
    """Return the triggering user by run id, for the runs that have one."""
    query = select(DagRun.run_id, DagRun.triggering_user_name).where(
        DagRun.dag_id == dag_id,
        DagRun.run_id.in_(run_ids),
        DagRun.triggering_user_name != "dag_test",  # Airflow's name for any in-process run
    )
    with create_session() as session:
        return {run_id: author for run_id, author in session.execute(query) if author}


def read_run_states(dag_id: str, run_ids: list[str]) -> dict[str, str]:
    query = select(DagRun).filter_by(dag_id=dag_id).where(DagRun.run_id.in_(run_ids))
    with create_session() as session:
        return {run.run_id: _build_record(session, run).state for run in session.scalars(query)}


def count_active_runs(dag_id: str) -> int:
    query = select(func.count()).where(DagRun.dag_id == dag_id, DagRun.state.in_(ACTIVE_STATES))
    with create_session() as session:
        return session.execute(query).scalar_one()


def list_unsuccessful_runs(dag_id: str) -> list[RunRecord]:
    """Return the newest runs that are active or failed, at most MAX_SCANNED_RUNS."""
    skipped_run_ids = select(TaskInstance.run_id).filter_by(dag_id=dag_id, state="skipped")
    is_candidate = (DagRun.state != "success") | DagRun.run_id.in_(skipped_run_ids)
    query = select(DagRun).filter_by(dag_id=dag_id).where(is_candidate).order_by(DagRun.id.desc())
    with create_session() as session:
        runs = session.scalars(query.limit(MAX_SCANNED_RUNS))
        records = [_build_record(session, run) for run in runs]
    return [record for record in records if record.state != "success"]


def get_dag_status(dag_id: str) -> DagStatus:
    runs_query = select(DagRun).filter_by(dag_id=dag_id).order_by(DagRun.run_after.desc())
    with create_session() as session:
        is_paused = session.scalar(select(DagModel.is_paused).filter_by(dag_id=dag_id))
        runs = session.scalars(runs_query.limit(MAX_SCANNED_RUNS))
        run = next((run for run in runs if not is_what_if(dag_id, run.conf)), None)
        return DagStatus(bool(is_paused), _build_record(session, run) if run else None)


def get_stop_reason(run: RunRecord) -> str | None:
    """Return the message of the task that failed or was skipped, or None if all tasks ran."""
    with create_session() as session:
        if run.state == "success":
            return _find_message(session, run, _list_task_ids(session, run, "skipped"))
        if task_ids := _list_task_ids(session, run, "failed"):
            message = _find_message(session, run, task_ids)
            return message or f"The task {task_ids[0]} is marked failed. See its log in Airflow."
    return "The run was stopped in Airflow."


def _build_record(session: Session, run: DagRun) -> RunRecord:
    record = RunRecord(**{field.name: getattr(run, field.name) for field in fields(RunRecord)})
    skipped_ids = _list_task_ids(session, record, "skipped") if run.state == "success" else []
    is_stopped = skipped_ids and _find_message(session, record, skipped_ids) is None
    return replace(record, state="failed") if is_stopped else record


def _list_task_ids(session: Session, run: RunRecord, state: str) -> list[str]:
    query = select(TaskInstance.task_id).filter_by(dag_id=run.dag_id, run_id=run.run_id)
    return sorted(session.scalars(query.filter_by(state=state)))


def _find_message(session: Session, run: RunRecord, task_ids: list[str]) -> str | None:
    """Return the message of the GeoabError that one of the tasks raised."""
    query = XComModel.get_many(
        run_id=run.run_id, key=ERROR_MESSAGE_KEY, dag_ids=run.dag_id, task_ids=task_ids
    )
    message = session.scalars(query).first() if task_ids else None
    return str(message.value) if message else None
