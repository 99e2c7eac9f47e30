"""`geoab airflow`"""

import sys

import typer

from geoab_tasks.errors import ConfigError

CONTEXT_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True}
_QUIET_COMMANDS = ("assets", "backfill", "dags", "tasks")  # logging would obscure their output


def run_airflow(context: typer.Context) -> None:
    """Run Airflow's CLI in this home, for example to create a backfill."""
    from geoab_tasks.orchestration.standalone import airflow_cli
    from geoab_tasks.orchestration.standalone.home import open_home

    arguments = context.args or ["--help"]
    with open_home() as home:
        is_embedded = home.config.airflow == "embedded"
        if is_embedded and arguments[0] in ("scheduler", "standalone", "triggerer"):
            raise ConfigError(
                f"Use `geoab up`: `airflow {arguments[0]}` would listen on every interface."
            )
        home.configure_airflow(quiet=arguments[0] in _QUIET_COMMANDS and "test" not in arguments)
        has_queued_runs = airflow_cli.run_airflow_command(home.config, arguments)
        if has_queued_runs and is_embedded and not home.is_up():
            print("Queued. Start `geoab up` to run it.", file=sys.stderr)
