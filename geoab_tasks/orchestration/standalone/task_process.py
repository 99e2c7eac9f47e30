"""The process that executes the tasks of `geoab run`. It imports their libraries during Airflow's
start, which takes about as long.
"""

import gc
import multiprocessing
import os
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from geoab_tasks.choices import Pipeline
from geoab_tasks.errors import GeoabError
from geoab_tasks.orchestration.standalone.home import Home
from geoab_tasks.orchestration.task_calls import CallExecutor, TaskCall, TaskResult
from geoab_tasks.orchestration.task_modules import configure_libraries, import_task_modules
from geoab_tasks.parallel import terminate_with_parent, use_processes

_MAX_PROCESSES = 4  # a task has few independent computations


@contextmanager
def start_task_process(home: Home, pipeline: Pipeline) -> Iterator[CallExecutor]:
    """Yield a function that executes a call in a forked process. Enter it before any DAG runs."""
    # This leases the embedded Postgres, which the child would otherwise do and never release.
    os.environ.update(home.airflow_environment)
    context = multiprocessing.get_context("fork")
    connection, child_connection = context.Pipe()
    process = context.Process(target=_serve_calls, args=(child_connection, home, pipeline))
    process.start()
    child_connection.close()

    def stop_process() -> None:
        process.terminate()  # which cancels a running query
        process.join()

    def execute_call(call: TaskCall) -> TaskResult:
        try:
            connection.send(call)
            result: TaskResult | Exception = connection.recv()
        except (EOFError, ConnectionError):
            process.join()
            raise GeoabError(
                f"The process that runs the tasks exited with code {process.exitcode}. If that is "
                f"{-signal.SIGKILL}, the system may have run out of memory."
            ) from None
        except BaseException:  # such as the task's timeout
            stop_process()
            raise
        if isinstance(result, Exception):
            raise result
        return result

    try:
        yield execute_call
    finally:
        stop_process()


def _serve_calls(connection: Connection, home: Home, pipeline: Pipeline) -> None:
    # Ctrl-C reaches both processes, and a second interrupt would abort a query's cancellation.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), use_processes(min(os.cpu_count() or 1, _MAX_PROCESSES)):
        terminate_with_parent()
        configure_libraries()
        import_task_modules(pipeline)
        gc.freeze()  # so that collections skip the imported objects, and forks do not copy them
        from geoab_tasks.runs.task_cache import share_between_tasks

        with share_between_tasks():
            while True:
                connection.send(_try_call(connection.recv(), home))


def _try_call(call: TaskCall, home: Home) -> TaskResult | Exception:
    try:
        return call.execute(home)
    except Exception as error:
        error.add_note(traceback.format_exc())  # pickle omits the traceback
        return error
