"""Starts a home's scheduler, DAG processor and API server, bound to loopback only."""

import fcntl
import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NoReturn

from geoab_tasks.errors import ConfigError, GeoabError
from geoab_tasks.orchestration.standalone.home import AIRFLOW_COMMAND, Home
from geoab_tasks.orchestration.standalone.maintenance import run_maintenance
from geoab_tasks.orchestration.standalone.supervisor import supervise_processes

HOST = "127.0.0.1"
ADMIN_USERNAME = "admin"
_COMMANDS = {
    "api-server": [*AIRFLOW_COMMAND, "api-server"],
    "scheduler": [*AIRFLOW_COMMAND, "scheduler", "--skip-serve-logs"],  # log servers bind 0.0.0.0
    "dag-processor": [*AIRFLOW_COMMAND, "dag-processor"],
}
# Defaults for a single machine. The environment overrides them.
_DEFAULT_SETTINGS = {
    "AIRFLOW__CORE__PARALLELISM": str(min(max(os.cpu_count() or 2, 2), 8)),
    "AIRFLOW__API__INSTANCE_NAME": "geoab",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.5",
    # Tasks that Ctrl-C interrupted are retried soon after the next start.
    "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "30",
}


@dataclass(frozen=True)
class Services:
    port: int
    password: str
    log_directory: Path
    supervisor: subprocess.Popen[str]

    def wait_for_failure(self) -> NoReturn:
        """Block until a component exits, then raise GeoabError with the end of its log."""
        assert self.supervisor.stdout is not None
        component = self.supervisor.stdout.read().strip()
        if not component:
            raise GeoabError("Airflow's supervisor was terminated by another process.")
        log_path = self.log_directory / f"{component}.log"
        log_tail = "\n".join(log_path.read_text(errors="replace").splitlines()[-15:])
        raise GeoabError(f"Airflow's {component} stopped. {log_path} ends with:\n{log_tail}")

    def are_ready(self) -> bool:
        connection = HTTPConnection(HOST, self.port, timeout=30)
        try:
            connection.request("GET", "/api/v2/monitor/health")
            health = json.load(connection.getresponse())
        except (OSError, HTTPException, ValueError):
            return False
        finally:
            connection.close()
        return all(
            health[component]["status"] == "healthy" for component in ("scheduler", "dag_processor")
        )


@contextmanager
def start_services(
    home: Home, port: int, report_progress: Callable[[str], None]
) -> Iterator[Services]:
    """Yield once the scheduler and DAG processor are healthy, and stop them after the block.

    Raises ConfigError if the home uses an existing Airflow, `geoab up` is already running, or
    `port` is unavailable.
    """
    if home.config.airflow == "existing":
        raise ConfigError('geoab.toml sets airflow = "existing", so start that Airflow instead.')
    with _acquire_instance_lock(home):
        _require_free_port(port)
        report_progress("preparing the databases")
        passwords_path = home.state_directory / "passwords.json"
        environment = (
            _DEFAULT_SETTINGS
            | home.airflow_environment
            | _build_forced_settings(port, passwords_path)
        )
        with home.acquire_task_lock(exclusive=True), run_maintenance(home):
            report_progress("starting Airflow")
            log_directory = home.state_directory / "logs"
            password = _get_or_create_password(passwords_path)
            with supervise_processes(
                _COMMANDS, environment=environment, log_directory=log_directory
            ) as supervisor:
                services = Services(port, password, log_directory, supervisor)
                while not services.are_ready():
                    if supervisor.poll() is not None:
                        services.wait_for_failure()
                    time.sleep(0.3)
                yield services


def _build_forced_settings(port: int, passwords_path: Path) -> dict[str, str]:
    """Return the settings that override both the environment and airflow.cfg."""
    return {
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:{port}/execution/",
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "False",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords_path),
        "AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK": "False",
        "no_proxy": ",".join(filter(None, [HOST, os.getenv("no_proxy") or os.getenv("NO_PROXY")])),
    }


@contextmanager
def _acquire_instance_lock(home: Home) -> Iterator[None]:
    with (home.state_directory / "up.lock").open("a") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"`geoab up` is already running in {home.directory}.") from None
        yield


def _require_free_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"Cannot use port {port}: {reason}. Set another with --port.") from None


def _get_or_create_password(path: Path) -> str:
    """Generate the password here, because Airflow would log one that it generated."""
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text(json.dumps({ADMIN_USERNAME: secrets.token_hex(12)}))
    return str(json.loads(path.read_text())[ADMIN_USERNAME])
