"""Runs docker-compose.yml's services as local processes, each with its own directories.

Commands, settings, database roles and health checks come from that file. Only addresses differ.
"""

import base64
import os
import re
import secrets
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import yaml

from benchmarks.processes import find_free_port, wait_until
from geoab_tasks.orchestration.standalone.supervisor import supervise_processes
from geoab_tasks.warehouse.embedded import EmbeddedPostgres
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url

COMPOSE_PATH = Path(__file__).parents[1] / "docker-compose.yml"
WORKERS = ("worker-1", "worker-2")


@cache
def _generate_secret(name):
    if name == "FERNET_KEY":
        return base64.urlsafe_b64encode(os.urandom(32)).decode()
    return secrets.token_hex(32)


class Topology:
    def __init__(self, directory, settings, server):
        self.directory, self.settings, self.server = directory, settings, server
        self.api_port, self.redis_port, self.supervisors = find_free_port(), find_free_port(), {}
        text = re.sub(
            r"\$\{(\w+)[^}]*\}", lambda match: _generate_secret(match[1]), COMPOSE_PATH.read_text()
        )
        for original, replacement in {
            "$$": "$",
            "@redis/": f"@127.0.0.1:{self.redis_port}/",
            "//api-server:8080": f"//127.0.0.1:{self.api_port}",
            "//127.0.0.1:8080": f"//127.0.0.1:{self.api_port}",
            "@postgres/airflow": f"@/airflow?host={server.socket_directory}",
            "@postgres/geoab": f"@/geoab?host={server.socket_directory}",
        }.items():
            text = text.replace(original, replacement)
        self.compose = yaml.safe_load(text)

    def get_service(self, name):
        return self.compose["services"][re.sub(r"-\d$", "", name)]

    def build_environment(self, name):
        """Return a service's environment, with a home and temporary directory of its own."""
        service_directory = self.directory / name
        service_directory.mkdir(exist_ok=True)
        (service_directory / "geoab.toml").write_text(self.settings)
        return {
            **self.get_service(name)["environment"],
            **dict.fromkeys(
                ("AIRFLOW_HOME", "GEOAB_HOME", "HOME", "TMPDIR"), str(service_directory)
            ),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "OMP_NUM_THREADS": "1",
            "PYTHONPATH": str(COMPOSE_PATH.parent),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.api_port),
        }

    def build_command(self, name):
        extra_arguments = []
        if name == "redis":
            extra_arguments = ["--bind", "127.0.0.1", "--port", str(self.redis_port), "--save", ""]
        elif name in WORKERS:
            extra_arguments = ["--celery-hostname", name]
        return [*self.get_service(name)["command"], *extra_arguments]

    def run(self, *command, service="migrate", check=True):
        """Run a command as `docker compose run` would."""
        environment = self.build_environment(service)
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        if check and result.returncode:
            raise RuntimeError(f"{command}: {result.stdout[-2000:]}{result.stderr[-2000:]}")
        return result

    def is_healthy(self, name):
        health_check = self.get_service(name)["healthcheck"]["test"]
        line = health_check if isinstance(health_check, str) else shlex.join(health_check[1:])
        line = line.replace("$(hostname)", name)
        line = line.replace("redis-cli", f"redis-cli -p {self.redis_port}")
        return self.run("sh", "-c", line, service=name, check=False).returncode == 0

    def create_engine(self, name):
        return create_postgres_engine(get_embedded_url(self.server, name))

    def list_processes(self, name):
        return psutil.Process(self.supervisors[name].pid).children(recursive=True)

    def kill(self, name):
        """Simulate a lost machine: suspend, then kill, all of a service's processes."""
        processes = self.list_processes(name)
        for send_signal in (psutil.Process.suspend, psutil.Process.kill):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    send_signal(process)


@contextmanager
def start_topology(directory, settings):
    server = EmbeddedPostgres(directory / "postgres")
    with server.lease(), ExitStack() as stack:
        topology = Topology(directory, settings, server)
        admin = topology.create_engine("postgres").execution_options(isolation_level="AUTOCOMMIT")
        with admin.connect() as connection:
            for line in topology.compose["configs"]["databases"]["content"].splitlines():
                connection.exec_driver_sql(line)
        topology.run(*topology.build_command("migrate"))
        names = ("redis", "api-server", "scheduler", "dag-processor", *WORKERS)
        for name in names:
            commands = {name: topology.build_command(name)}
            environment = topology.build_environment(name)
            service = supervise_processes(
                commands, environment=environment, log_directory=directory / "logs"
            )
            topology.supervisors[name] = stack.enter_context(service)
        for name in names:
            wait_until(lambda name=name: topology.is_healthy(name))
        yield topology
