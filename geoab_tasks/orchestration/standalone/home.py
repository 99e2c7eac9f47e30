"""The home directory: geoab.toml, and its lazily started databases and Airflow."""

import asyncio
import fcntl
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL, Engine

from geoab_tasks import resources
from geoab_tasks.config import get_home_directory, read_config
from geoab_tasks.errors import ConfigError
from geoab_tasks.orchestration.names import EMBEDDED_CONNECTION_ID
from geoab_tasks.warehouse.embedded import EmbeddedPostgres
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.migrate import migrate

if TYPE_CHECKING:  # It imports pandas, which many commands do not need.
    from geoab_tasks.warehouse.databases import Warehouse

AIRFLOW_COMMAND = (sys.executable, "-P", "-m", "geoab_tasks.orchestration.standalone.airflow_cli")


class Home:
    def __init__(self, directory: Path, stack: ExitStack) -> None:
        self.directory, self._stack = directory, stack
        self.config = read_config(directory)

    @cached_property
    def state_directory(self) -> Path:
        """The directory of geoab's internal files, with mode 0700."""
        path = self.directory / ".geoab"
        path.mkdir(mode=0o700, exist_ok=True)
        return path

    @cached_property
    def server(self) -> EmbeddedPostgres:
        server = EmbeddedPostgres(self.state_directory / "postgres")
        self._stack.enter_context(server.lease())
        return server

    @cached_property
    def store(self) -> Engine:
        """The results store, migrated to the current schema."""
        if self.config.connections.results is None:
            engine = create_postgres_engine(self._embedded_store_url)
        else:
            self.configure_airflow()
            from geoab_tasks.orchestration.connections import create_store_engine

            engine = create_store_engine(self.config)
        migrate(engine)
        return engine

    @cached_property
    def warehouse(self) -> "Warehouse":
        if self.config.connections.warehouse is None:
            return self.store
        self.configure_airflow()
        from geoab_tasks.orchestration.connections import create_warehouse_engine

        return create_warehouse_engine(self.config)

    @cached_property
    def airflow_environment(self) -> dict[str, str]:
        """The environment variables with which Airflow's commands operate on this home."""
        environment = os.environ | {"GEOAB_HOME": str(self.directory)}
        if self.config.connections.results is None:
            url = self._embedded_store_url
            connection = {"conn_type": "postgres", "login": url.username, "schema": url.database}
            variable_name = f"AIRFLOW_CONN_{EMBEDDED_CONNECTION_ID.upper()}"
            environment[variable_name] = json.dumps(connection | {"extra": dict(url.query)})
        if self.config.airflow == "embedded":
            environment = (
                self._get_airflow_directories() | environment | self._build_embedded_settings()
            )
            self._migrate_airflow(environment)
        return environment

    def configure_airflow(self, *, quiet: bool = True) -> None:
        """Set this process's environment. Call it before importing Airflow, which reads it once."""
        os.environ.update(self.airflow_environment)
        # Outside a task, Airflow reads Connections from its database only in a server context.
        os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"
        if quiet:  # Airflow logs to stdout
            os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "ERROR"
        from airflow import settings

        # Both precede the embedded Postgres's stop. `dispose_orm` cannot close an async connection.
        self._stack.callback(settings.dispose_orm)
        self._stack.callback(lambda: asyncio.run(settings.dispose_async_engine()))

    def is_up(self) -> bool:
        """Return whether `geoab up` is running in this home."""
        with self.acquire_task_lock() as is_acquired:
            return not is_acquired

    @contextmanager
    def acquire_task_lock(self, *, exclusive: bool = False) -> Iterator[bool]:
        """Lock task execution, and yield whether the lock was acquired.

        Commands try a shared lock. The scheduler waits for an `exclusive` one, because it would
        execute a command's in-process tasks a second time.
        """
        with (self.state_directory / "tasks.lock").open("a") as lock_file:
            try:
                fcntl.flock(
                    lock_file, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH | fcntl.LOCK_NB
                )
                is_acquired = True
            except BlockingIOError:
                is_acquired = False
            yield is_acquired

    @cached_property
    def _embedded_store_url(self) -> URL:
        return get_embedded_url(self.server, "geoab")

    def _build_embedded_settings(self) -> dict[str, str]:
        metadata_url = get_embedded_url(self.server, "airflow")
        return {
            "AIRFLOW_HOME": str(self.state_directory / "airflow"),
            "AIRFLOW_CONFIG": str(self.state_directory / "airflow" / "airflow.cfg"),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
            "AIRFLOW__CORE__DAGS_FOLDER": str(resources.DAGS_DIRECTORY),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": metadata_url.render_as_string(),
        }

    def _get_airflow_directories(self) -> dict[str, str]:
        """Override airflow.cfg's absolute paths, which in a copied home point to the original."""
        directory = self.state_directory / "airflow"
        return {
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(directory / "plugins"),
            "AIRFLOW__LOGGING__BASE_LOG_FOLDER": str(directory / "logs"),
            "AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY": str(
                directory / "logs" / "dag_processor"
            ),
        }

    def _migrate_airflow(self, environment: dict[str, str]) -> None:
        marker_path = (
            self.state_directory / "postgres" / f"airflow-{version('apache-airflow-core')}"
        )
        with (self.state_directory / "migrating.lock").open("a") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            if marker_path.exists():
                return
            command = [*AIRFLOW_COMMAND, "db", "migrate"]
            result = subprocess.run(command, env=environment, capture_output=True, text=True)
            if result.returncode:
                raise ConfigError(f"`airflow db migrate` failed:\n{result.stderr[-2000:]}")
            marker_path.touch()


@contextmanager
def open_home(directory: Path | None = None) -> Iterator[Home]:
    """Open `directory`, by default GEOAB_HOME. Its embedded Postgres lease ends with the block."""
    with ExitStack() as stack:
        yield Home(directory or get_home_directory(), stack)
