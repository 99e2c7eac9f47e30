"""Backfill three simulated markets on two Celery workers, kill one, and compare with a serial run.

python -m benchmarks.celery_backfill [--weeks 8] [--output-directory DIRECTORY]

It requires redis-server. It exits non-zero unless all runs succeed and publish equal rows.
"""

import argparse
import datetime as dt
import itertools
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd
from sqlalchemy import text

from benchmarks.celery_topology import WORKERS, start_topology
from benchmarks.processes import wait_until
from geoab_tasks.cli.run import run_pipeline_and_report
from geoab_tasks.loading import load
from geoab_tasks.orchestration.standalone.home import open_home
from geoab_tasks.simulation.bookings import simulate_bookings, simulate_customers
from geoab_tasks.simulation.markets import simulate_market
from geoab_tasks.warehouse.copy import read_frame

TIMEZONES_BY_MARKET = {"fi": "Europe/Helsinki", "us": "America/New_York", "jp": "Asia/Tokyo"}
PIPELINES = ("segments", "geo")
REFERENCE_DATE = dt.date(2024, 5, 6)  # a Monday, one week before the backfill
SETTINGS = "".join(
    f"""
[markets.{name}]
timezone = "{zone}"
pipelines = ["geo", "segments"]
geo = {{ restarts = 20, max_k = 6 }}
segments = {{ max_k = 7, shard_customers = 1000 }}
"""
    for name, zone in TIMEZONES_BY_MARKET.items()
)
EXISTING_AIRFLOW_SETTINGS = 'airflow = "existing"\nconnections.results = "geoab_results"\n'


def run_query(engine, sql):
    with engine.connect() as connection:
        return read_frame(connection, text(sql))


def load_inputs(store, config, last_day):
    for seed, name in enumerate(TIMEZONES_BY_MARKET):
        market = config.get_market(name)
        orders = simulate_market(20, 238, seed=seed, events=False)
        locations = orders.locations.assign(name=orders.locations["location_id"])
        load(store, market, "locations", locations)
        load(store, market, "daily-orders", orders.to_daily())
        customers = simulate_customers(2000, seed=seed)
        load(store, market, "bookings", simulate_bookings(customers, end=last_day, seed=seed))


def read_published_tables(store):
    """Return the rows of each table with a `current_` view, and the ledger's hashes and counts."""
    views = run_query(store, "select viewname from pg_views where viewname like 'current%'")
    columns = dict.fromkeys(views["viewname"].str.removeprefix("current_"), "*")
    # A design that two dates share is written once, and counted by whichever publishes first.
    row_counts = "row_counts - 'geo_designs' - 'geo_design_locations' as row_counts"
    columns["runs"] = f"pipeline, market, as_of, cutoff, input_hash, {row_counts}"
    # extraction_id depends on the order in which runs start.
    columns["diagnostics"] = "pipeline, market, as_of, position, code, severity, message"
    return {
        table: run_query(
            store, f"select * from (select {select_list} from geoab.{table}) t order by t::text"
        )
        for table, select_list in sorted(columns.items())
    }


def run_backfill(cluster, weeks):
    airflow_database = cluster.create_engine("airflow")

    dag_count = len(TIMEZONES_BY_MARKET) * len(PIPELINES)
    wait_until(lambda: len(run_query(airflow_database, "select dag_id from dag")) == dag_count)
    for market in TIMEZONES_BY_MARKET:
        cluster.run("geoab", "run", "segments", "--market", market, "--as-of", str(REFERENCE_DATE))
    start_time = time.monotonic()
    dates = ("--from-date", str(weeks[0]), "--to-date", str(weeks[-1]))
    for pipeline, market in itertools.product(PIPELINES, TIMEZONES_BY_MARKET):
        dag_id = f"geoab_{pipeline}_{market}"
        cluster.run("geoab", "airflow", "backfill", "create", "--dag-id", dag_id, *dates)

    def count_runs(*states):
        dag_runs = run_query(
            airflow_database, "select state from dag_run where run_type = 'backfill'"
        )
        return dag_runs["state"].isin(states).sum()

    run_count = len(weeks) * dag_count
    wait_until(lambda: count_runs("success", "failed") >= run_count / 2, timeout=3600)
    wait_until(lambda: is_running_task(cluster, airflow_database, WORKERS[0]))
    cluster.kill(WORKERS[0])
    print(f"Killed {WORKERS[0]} mid-task, with {count_runs('success')} runs done", flush=True)
    wait_until(lambda: count_runs("success", "failed") == run_count, timeout=3600)

    success_count = count_runs("success")
    print(f"{success_count} of {run_count} runs succeeded in {time.monotonic() - start_time:.0f} s")
    tries_query = "select try_number, count(*) from task_instance group by 1 order by 1"
    print(run_query(airflow_database, tries_query))
    return success_count == run_count


def is_running_task(cluster, airflow_database, worker):
    tasks = run_query(airflow_database, "select pid from task_instance where state = 'running'")
    return tasks["pid"].isin([process.pid for process in cluster.list_processes(worker)]).any()


def main(output_directory, weeks):
    serial_directory = output_directory / "serial"
    serial_directory.mkdir(parents=True)
    (serial_directory / "geoab.toml").write_text(SETTINGS)
    with open_home(serial_directory) as home:
        with start_topology(output_directory, EXISTING_AIRFLOW_SETTINGS + SETTINGS) as cluster:
            load_inputs(cluster.create_engine("geoab"), home.config, weeks[-1])
            has_succeeded = run_backfill(cluster, weeks)
            actual = read_published_tables(cluster.create_engine("geoab"))
        load_inputs(home.store, home.config, weeks[-1])
        runs = [("segments", market, REFERENCE_DATE) for market in TIMEZONES_BY_MARKET]
        for run in [*runs, *itertools.product(PIPELINES, TIMEZONES_BY_MARKET, weeks)]:
            with redirect_stdout(sys.stderr):
                run_pipeline_and_report(home, *run)
        expected = read_published_tables(home.store)
    comparison = pd.DataFrame(
        (table, len(rows), rows.equals(actual[table])) for table, rows in expected.items()
    ).set_axis(["table", "rows", "equal"], axis=1)
    print(comparison[(comparison["rows"] > 0) | ~comparison["equal"]].to_string(index=False))
    for table in comparison.loc[~comparison["equal"], "table"]:
        print(pd.concat([expected[table], actual[table]]).drop_duplicates(keep=False).to_string())
    return has_succeeded and comparison["equal"].all()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=8, choices=range(1, 15))
    parser.add_argument("--output-directory", type=Path, help="Keeps the logs and databases.")
    options = parser.parse_args()
    mondays = [REFERENCE_DATE + dt.timedelta(weeks=week + 1) for week in range(options.weeks)]
    with tempfile.TemporaryDirectory() as temporary_directory:
        sys.exit(not main(options.output_directory or Path(temporary_directory), mondays))
