"""Time the whole segments DAG against a notebook baseline, on simulated bookings in Postgres.

python benchmarks/segments_dag.py [--customers 1000000] [--home DIRECTORY] [TOOL ...]

The tools are `geoab`, `no-value` (the same DAG, with no booking to forecast from) and `notebook`.
`geoab run` executes all tasks in one process, so its peak memory is an upper bound on each task's.
CPU time includes Postgres's.
"""

import argparse
import datetime as dt
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

AS_OF, TIMEZONE = dt.date(2026, 3, 2), "Europe/Helsinki"
CATEGORIES = ["cuisine", "discount", "tier"]
CONFIG = f"""
[markets.big]
timezone = "{TIMEZONE}"

[markets.big.sources.bookings]
table = "bookings"
extra_columns = {CATEGORIES}
"""
CREATE_TABLE = """
create table bookings (
    booking_id text, user_id text, booked_at timestamptz, amount double precision,
    cancelled_at timestamptz, cuisine text, discount text, tier text
)"""


def load_bookings(url, customer_count):
    """Load ten bookings per customer: the demo's, padded with copies dated a week earlier."""
    import pandas as pd
    from sqlalchemy import make_url

    from geoab_tasks.simulation.bookings import simulate_bookings, simulate_customers
    from geoab_tasks.warehouse.copy import write_frame
    from geoab_tasks.warehouse.engines import create_postgres_engine

    rows = simulate_bookings(simulate_customers(int(customer_count)), end=AS_OF)
    copies = rows.sample(10 * int(customer_count) - len(rows), random_state=0)
    copies["booking_id"] += "a"
    copies["booked_at"] -= pd.Timedelta(weeks=1)
    rows = pd.concat([rows, copies])
    for column in ("booked_at", "cancelled_at"):
        rows[column] = rows[column].dt.tz_localize(TIMEZONE)
    engine = create_postgres_engine(make_url(url)).execution_options(isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(CREATE_TABLE)
        write_frame(connection, "public", "bookings", rows)
        connection.exec_driver_sql("alter table bookings add primary key (booking_id)")
        connection.exec_driver_sql("vacuum analyze bookings")


def run_notebook_baseline(url):
    """Segment with read_sql, pandas features, a KMeans sweep and to_sql."""
    import numpy as np
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.metrics import calinski_harabasz_score
    from sklearn.preprocessing import StandardScaler

    start_time = time.process_time()
    rows = pd.read_sql("select * from bookings", url)
    rows = rows[rows["cancelled_at"].isna() & rows["user_id"].notna()]
    local = rows["booked_at"].dt.tz_convert(TIMEZONE).dt.tz_localize(None)
    rows = rows.assign(
        local=local, weekend=local.dt.day_of_week >= 5, time_of_day=local.dt.hour // 3
    )
    customers = rows.groupby("user_id")
    recency = (pd.Timestamp(AS_OF) - customers["local"].max()).dt.days
    columns = [np.log1p(recency), np.log(customers.size()), np.log(customers["amount"].mean())]
    for name in [*CATEGORIES, "weekend", "time_of_day"]:
        counts = rows.groupby(["user_id", name]).size().unstack(fill_value=0)
        columns.append(counts.div(counts.sum(axis=1), axis=0).iloc[:, 1:])
    columns += [customers[name].nunique() / customers.size() for name in CATEGORIES]
    points = StandardScaler().fit_transform(np.column_stack(columns))
    sweep_start_time = time.process_time()
    label_sets = [KMeans(k, n_init=10, random_state=0).fit_predict(points) for k in range(3, 16)]
    sweep_seconds = time.process_time() - sweep_start_time
    best_labels = max(label_sets, key=lambda labels: calinski_harabasz_score(points, labels))
    pd.DataFrame({"user_id": recency.index, "segment": best_labels}).to_sql(
        "notebook", url, index=False, if_exists="replace"
    )
    total_seconds = time.process_time() - start_time
    print(f"  its sweep took {sweep_seconds:.0f} of {total_seconds:.0f} CPU s in Python")


def run_without_value(*arguments):
    """Run the CLI with value's extraction moved to a date that has no bookings."""
    from dataclasses import replace
    from unittest import mock

    from geoab_tasks import cli
    from geoab_tasks.segments.pipeline.tasks import extraction
    from geoab_tasks.segments.value.extraction import extract_booking_days
    from geoab_tasks.window import Window

    def extract_nothing(aggregator, split_days):
        window = Window.from_as_of("1990-01-01", TIMEZONE)
        return extract_booking_days(replace(aggregator, window=window))

    sys.argv[1:] = arguments
    with mock.patch.object(extraction, "extract_booking_days", extract_nothing):
        cli.main()


def measure_command(command, postgres):
    """Run Python with the arguments `command`. Return wall seconds, CPU seconds and peak MB."""
    database_cpu, start_time = sum(postgres.cpu_times()[:4]), time.perf_counter()
    process = subprocess.Popen([sys.executable, *command])
    _, status, usage = os.wait4(process.pid, 0)
    wall_seconds = time.perf_counter() - start_time
    if status:
        sys.exit(f"{command[:2]} failed")
    time.sleep(1)  # Postgres adds a session's time to its own once the session has ended
    database_cpu = sum(postgres.cpu_times()[:4]) - database_cpu
    print(f"  Postgres took {database_cpu:.0f} CPU s", flush=True)
    return wall_seconds, usage.ru_utime + usage.ru_stime + database_cpu, usage.ru_maxrss / 1024


SUBPROCESS_FUNCTIONS = {
    "load": load_bookings,
    "notebook": run_notebook_baseline,
    "no-value": run_without_value,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--customers", type=int, default=1_000_000)
    parser.add_argument("--home", help="a geoab home that keeps the bookings for later runs")
    parser.add_argument("tools", nargs="*", default=["geoab", "no-value", "notebook"])
    parser.add_argument("--subprocess", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.subprocess:
        return SUBPROCESS_FUNCTIONS[args.subprocess[0]](*args.subprocess[1:])

    from geoab_tasks.orchestration.standalone.home import open_home

    with tempfile.TemporaryDirectory() as temporary_directory:
        home_directory, results = Path(args.home or temporary_directory), {}
        is_new = not (home_directory / "geoab.toml").exists()
        if is_new:
            home_directory.mkdir(exist_ok=True)
            (home_directory / "geoab.toml").write_text(CONFIG)
        os.environ["GEOAB_HOME"] = str(home_directory)
        with open_home() as home:
            url = home.store.url.render_as_string()
            pid = next(home_directory.rglob("postmaster.pid")).read_text().split()[0]
            postgres, geoab = psutil.Process(int(pid)), ["-m", "geoab_tasks.cli"]
            if is_new:
                measure_command(
                    [__file__, "--subprocess", "load", url, str(args.customers)], postgres
                )
                # Creates Airflow's database outside the measured run.
                measure_command([*geoab, "airflow", "version"], postgres)
            run_arguments = ["run", "segments", "--market=big", f"--as-of={AS_OF}"]
            commands = {
                "geoab": [*geoab, *run_arguments],
                "no-value": [__file__, "--subprocess", "no-value", *run_arguments],
                "notebook": [__file__, "--subprocess", "notebook", url],
            }
            for tool in args.tools:
                results[tool] = measure_command(commands[tool], postgres)
                wall_seconds, cpu_seconds, peak_mb = results[tool]
                summary = f"{wall_seconds:.0f} s, {cpu_seconds:.0f} CPU s, {peak_mb:,.0f} MB"
                print(f"{tool}: {summary}", flush=True)
    if {"geoab", "no-value"} <= results.keys():
        wall_ratio, cpu_ratio = (results["geoab"][i] / results["no-value"][i] for i in (0, 1))
        print(f"Value adds {wall_ratio - 1:.0%} in wall time, {cpu_ratio - 1:.0%} in CPU time")
    if {"geoab", "notebook"} <= results.keys():
        wall_ratio, cpu_ratio = (results["notebook"][i] / results["geoab"][i] for i in (0, 1))
        print(f"{wall_ratio:.1f}x faster in wall time, {cpu_ratio:.1f}x in CPU time")
    return None


if __name__ == "__main__":
    main()
