"""The operators that run a pipeline's tasks. They import a task function only to execute it."""

import signal
from collections.abc import Callable
from typing import Any, ClassVar

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from geoab_tasks.config import read_config
from geoab_tasks.errors import GeoabError, NothingToDoError
from geoab_tasks.orchestration.links import ReportLink
from geoab_tasks.orchestration.parameters import get_options, is_what_if, reject_unknown_keys
from geoab_tasks.orchestration.task_calls import ExtractCall, FunctionCall, TaskCall, TaskResult

EXTRACTION_KEY = "extraction_id"
ERROR_MESSAGE_KEY = "refusal"  # Existing XCom rows have this key.


class TaskOperator(BaseOperator):
    """Calls `function(run, **arguments)`, given as "package.module.function".

    The return value is pushed to XCom, so it must be small: keys, not data.
    """

    operator_extra_links = (ReportLink(),)
    ui_color = "#ecf3fb"
    # `geoab run` replaces it, to display progress and to execute the calls in another process.
    call_executor: ClassVar[Callable[[str, TaskCall], TaskResult] | None] = None

    def __init__(
        self, *, function: str, arguments: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.function, self.arguments = function, arguments or {}

    def execute(self, context: Context) -> Any:
        try:
            return self._call_function(context)
        except GeoabError as error:
            # The error is deterministic, so a retry would fail too.
            context["ti"].xcom_push(ERROR_MESSAGE_KEY, str(error))
            if isinstance(error, NothingToDoError):
                raise AirflowSkipException(str(error)) from None
            raise AirflowFailException(str(error)) from None

    def _execute_call(self, call: TaskCall) -> TaskResult:
        if TaskOperator.call_executor:
            return TaskOperator.call_executor(self.task_id, call)
        return execute_in_process(call)

    def _call_function(self, context: Context) -> Any:
        # Use the newest extraction, so that a task cleared alone cannot rely on an older
        # validation.
        extract_task = next(task for task in self.dag.tasks if isinstance(task, ExtractOperator))
        extraction_id = context["ti"].xcom_pull(extract_task.task_id, key=EXTRACTION_KEY)
        result = self._execute_call(FunctionCall(self.function, self.arguments, extraction_id))
        if result.asset_extra is None:
            self.outlets = []  # Airflow updates the Assets that the executed task has on success.
        else:
            # Airflow dates an Asset-triggered run today, even if a backfill published the rows.
            for asset in self.outlets:
                context["outlet_events"][asset].extra = dict(result.asset_extra)
        return result.value


class ExtractOperator(TaskOperator):
    """Starts the run and calls `function(run, sources)`. No other task reads the warehouse."""

    _is_executing = False

    def execute(self, context: Context) -> Any:
        self._is_executing = True
        try:
            return super().execute(context)
        finally:
            self._is_executing = False

    def on_kill(self) -> None:
        """Interrupt `execute`, which cancels its query. Airflow calls this on SIGTERM."""
        # Airflow also calls it after `execution_timeout` has interrupted `execute`.
        if self._is_executing:
            raise SystemExit(128 + signal.SIGTERM)  # Airflow retries the task.

    def _call_function(self, context: Context) -> None:
        dag_run = context["dag_run"]
        reject_unknown_keys(dag_run.conf, list(self.dag.params))
        call = ExtractCall(
            self.function,
            self.dag_id,
            dag_run.run_id,
            options=get_options(dag_run.conf),
            is_what_if=is_what_if(self.dag_id, dag_run.conf),
            due_at=dag_run.logical_date or dag_run.run_after,
            author=dag_run.triggering_user_name,
        )
        context["ti"].xcom_push(EXTRACTION_KEY, self._execute_call(call).value)


def execute_in_process(call: TaskCall) -> TaskResult:
    from geoab_tasks.orchestration.task_environment import TaskEnvironment

    return call.execute(TaskEnvironment(read_config()))


def create_task_factory(module_name: str) -> Callable[[str], TaskOperator]:
    """Return a function that creates the operator for a named task function of `module_name`."""

    def create_task(name: str) -> TaskOperator:
        operator_class = ExtractOperator if name == "extract" else TaskOperator
        return operator_class(task_id=name, function=f"{module_name}.{name}")

    return create_task
