"""The `geoab` command. Commands import their dependencies lazily, so that `--help` is fast."""

import atexit
import gc
import signal
import sys
from io import TextIOWrapper
from typing import cast

import typer

from geoab_tasks.cli import (
    airflow,
    backup,
    check,
    demo,
    erase,
    experiment,
    export,
    init,
    load,
    plan,
    run,
    segments,
    serve,
    sql,
    up,
    withdraw,
)
from geoab_tasks.errors import GeoabError

app = typer.Typer(
    help="Geo tests, customer segments and site adaptation, as Airflow pipelines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("demo")(demo.run_demo)
app.command("init")(init.initialize_market)
app.command()(load.load)
app.command("check")(check.check_home)
app.command("run")(run.run_pipeline)
app.command("plan", cls=plan.PlanCommand)(plan.plan_tests)
app.command("withdraw")(withdraw.withdraw_run)
app.command("up")(up.start_airflow)
app.command()(serve.serve)
app.command("sql")(sql.run_sql)
app.add_typer(experiment.app, name="experiment")
app.add_typer(export.app, name="export")
app.command("erase")(erase.erase_users)
app.command("backup")(backup.create_backup)
app.command("restore")(backup.restore_from_backup)
app.add_typer(segments.app, name="segments")
app.command("airflow", context_settings=airflow.CONTEXT_SETTINGS, add_help_option=False)(
    airflow.run_airflow
)


def main() -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # regardless of the locale
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that cleanup handlers run
    gc.set_threshold(200_000)  # importing Airflow allocates millions of long-lived objects
    atexit.register(gc.freeze)  # skips the final collection of those objects
    try:
        app()
    except GeoabError as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        from geoab_tasks.warehouse.engines import get_database_error_message

        if message := get_database_error_message(error):
            sys.exit(f"Error from the database: {message}")
        raise
