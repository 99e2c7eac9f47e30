"""Runs Airflow's CLI in this process, with market-local dates and draining of paused DAGs.

Call it after `Home.configure_airflow`. `geoab up` runs its components through this module too.
"""

import datetime as dt
import gc
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from zoneinfo import ZoneInfo

from geoab_tasks.config import Config, read_config
from geoab_tasks.errors import GeoabError, describe_unknown_name
from geoab_tasks.orchestration.names import map_dag_ids, map_plan_dag_ids
from geoab_tasks.orchestration.task_modules import configure_libraries

_RUN_CREATING_COMMANDS = (["backfill", "create"], ["dags", "trigger"])
_DAG_READING_COMMANDS = {"assets", "backfill", "dag-processor", "dags", "tasks"}
_DEFAULT_TIMES_BY_OPTION = {
    "from_date": dt.time.min,
    "logical_date": dt.time.min,
    "to_date": dt.time.max,
}


def run_airflow_command(config: Config, arguments: Sequence[str]) -> bool:
    """Run an Airflow command. Return whether it queued runs of a geoab DAG."""
    from airflow.configuration import write_default_airflow_configuration_if_needed

    sys.argv = ["airflow", *arguments]  # for Airflow's audit log
    options = _parse_arguments(arguments)
    write_default_airflow_configuration_if_needed()
    if arguments[0] in _DAG_READING_COMMANDS:
        register_dags(config)
    if list(arguments[:2]) in _RUN_CREATING_COMMANDS and options.dag_id.startswith("geoab_"):
        _create_runs(config, arguments, options)
        return not getattr(options, "dry_run", False)
    options.func(options)
    return False


def register_dags(config: Config) -> None:
    """Serialize the DAGs into the embedded Airflow, without waiting for its DAG processor."""
    if config.airflow == "embedded":
        options = _parse_arguments(["dags", "reserialize"])
        options.func(options)


def _parse_arguments(arguments: Sequence[str]) -> Namespace:
    from airflow.cli.cli_parser import get_parser
    from airflow.cli.utils import redirect_stdout_log_handlers_to_stderr

    options = get_parser().parse_args(arguments)
    if hasattr(options, "output"):
        redirect_stdout_log_handlers_to_stderr()
    return options


def _create_runs(config: Config, arguments: Sequence[str], options: Namespace) -> None:
    from airflow.sdk.exceptions import AirflowException

    from geoab_tasks.orchestration.standalone.metadata import drain_if_paused

    markets = {dag_id: market for dag_id, (_, market) in map_dag_ids(config).items()}
    markets |= map_plan_dag_ids(config)
    if options.dag_id not in markets:
        raise GeoabError(describe_unknown_name("DAG", options.dag_id, markets))
    market_name = markets[options.dag_id]
    _localize_dates(options, arguments, ZoneInfo(config.get_market(market_name).timezone))
    try:
        options.func(options)
    except (AirflowException, ValueError) as error:
        raise GeoabError(str(error)) from None
    if not getattr(options, "dry_run", False):
        drain_if_paused(options.dag_id)


def _localize_dates(options: Namespace, arguments: Sequence[str], zone: ZoneInfo) -> None:
    """Interpret a date without a time as the whole day in `zone`, not as midnight in UTC."""
    argument_values = {argument.rpartition("=")[2] for argument in arguments}
    for option_name, default_time in _DEFAULT_TIMES_BY_OPTION.items():
        timestamp = getattr(options, option_name, None)
        if timestamp and timestamp.time() == dt.time.min and f"{timestamp:%F}" in argument_values:
            setattr(options, option_name, dt.datetime.combine(timestamp.date(), default_time, zone))


if __name__ == "__main__":
    gc.set_threshold(200_000)  # importing Airflow allocates millions of long-lived objects
    if sys.argv[1] == "scheduler":
        configure_libraries()
        import_module("geoab_tasks.orchestration.preload")
    run_airflow_command(read_config(), sys.argv[1:])
    gc.freeze()  # skips the final collection of those objects
