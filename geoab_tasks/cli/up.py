"""`geoab up`"""

import signal
from contextlib import ExitStack, suppress
from typing import Annotated

import typer


def start_airflow(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port on loopback.")] = 8080,
) -> None:
    """Start Airflow's scheduler and UI on this machine, until Ctrl-C."""
    from geoab_tasks.cli.terminal import show_progress
    from geoab_tasks.orchestration.names import URL_PREFIX
    from geoab_tasks.orchestration.standalone.home import open_home
    from geoab_tasks.orchestration.standalone.services import ADMIN_USERNAME, HOST, start_services

    # A script's background job starts with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_home() as home, ExitStack() as stack:
        with show_progress("geoab up") as report_progress:
            services = stack.enter_context(start_services(home, port, report_progress))
        print(
            f"Airflow:  http://{HOST}:{port}/",
            f"Reports:  http://{HOST}:{port}{URL_PREFIX}/",
            f"Username: {ADMIN_USERNAME}",
            f"Password: {services.password}",
            f"Logs:     {services.log_directory}",
            "New DAGs are paused: trigger one, or unpause it to follow its schedule.",
            "Ctrl-C stops everything.",
            sep="\n",
            flush=True,
        )
        services.wait_for_failure()
