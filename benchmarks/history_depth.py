"""Time each pipeline's `extract` with two and with ten years of rows in a Postgres warehouse.

python -m benchmarks.history_depth [--rows-per-day 1000] [--repeats 3]

The tables have no key, and an index on their timestamps, which have no zone. Both warehouses have
the same last two years. Queries for facts that need all time are timed apart. Later tasks get the
same input from both, except in segments, whose whole run is therefore timed too.
"""

import argparse
import datetime as dt
import os
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from sqlalchemy import text

from benchmarks.processes import measure_command
from benchmarks.released import GEOAB_COMMAND
from geoab_tasks.config import Market
from geoab_tasks.experiments.launch import LaunchRequest, launch_experiment
from geoab_tasks.experiments.pipeline import tasks as readout_tasks
from geoab_tasks.geo import Split
from geoab_tasks.geo.pipeline import tasks as geo_tasks
from geoab_tasks.orchestration.standalone.home import open_home
from geoab_tasks.runs.extraction import start_run
from geoab_tasks.segments.pipeline import tasks as segments_tasks
from geoab_tasks.site.pipeline import tasks as site_tasks
from geoab_tasks.warehouse.sources import Sources
from geoab_tasks.window import Window

TIMEZONE = "Europe/Helsinki"
AS_OF = dt.date(2026, 1, 5)
LOCATION_COUNT = 100
# Row n is the nth newest. A customer orders for about a year, and then never again.
CREATE_TABLE_SQL = """
create table events_{years} as
select
    n::text as id,
    timestamp '2026-01-05' - interval '1 day' * n / :rows_per_day as created_at,
    (abs(hashint4(n)) % :location_count)::text as location_id,
    'u' || (n + abs(hashint4(-n)) % (365 * :rows_per_day)) / 10 as user_id,
    (500 + abs(hashint8(n * 3)) % 10000) / 100.0 as amount,
    'c' || abs(hashint8(n * 5)) % 5 as category,
    hashint8(n * 7) % 10 = 0 as converted
from generate_series(cast({years} * 365.25 * :rows_per_day as int), 1, -1) as n;

create index on events_{years} (created_at);
"""
SEGMENTS_MARKET_TEMPLATE = f"""
[markets.years_{{years}}]
timezone = "{TIMEZONE}"

[markets.years_{{years}}.sources.bookings]
table = "events_{{years}}"
timezone = "UTC"
columns.booking_id = "id"
columns.booked_at = "created_at"
extra_columns = ["category"]
"""


def build_market(years, rows_per_day, **settings):
    def map_table(**columns):
        return {"table": f"events_{years}", "timezone": "UTC", "columns": columns}

    sources = {
        "orders": map_table(order_id="id", ordered_at="created_at"),
        "bookings": map_table(booking_id="id", booked_at="created_at")
        | {"extra_columns": ["category"]},
        "visits": map_table(visit_id="id", visited_at="created_at", variant="category"),
    }
    site = {"max_visits": 365 * rows_per_day}
    return Market(name="fi", timezone=TIMEZONE, sources=sources, site=site, **settings)


@contextmanager
def time_queries():
    """Yield the seconds spent in each extract query, by its name."""
    seconds, read_table = Counter(), Sources.read_table

    def read_timed(sources, query_name, *arguments):
        start_time = time.perf_counter()
        table = read_table(sources, query_name, *arguments)
        seconds[query_name] += time.perf_counter() - start_time
        return table

    with mock.patch.object(Sources, "read_table", read_timed):
        yield seconds


def measure_extract(engine, pipeline, task, market):
    """Return the seconds of `task` without the query for inactive customers, and that query's."""
    window = Window.from_as_of(AS_OF, TIMEZONE, intraday=pipeline == "site")
    with time_queries() as query_seconds:
        start_time = time.perf_counter()
        start_run(task, pipeline, market, window, store=engine, warehouse=engine)
        seconds = time.perf_counter() - start_time
    return seconds - query_seconds["earlier_customers"], query_seconds["earlier_customers"]


def compare_depths(title, engine, pipeline, task, markets, repeats):
    """Print the fastest of `repeats` alternating runs on each of the two `markets`, by years."""
    runs = [
        [measure_extract(engine, pipeline, task, market) for market in markets.values()]
        for _ in range(repeats)
    ]
    fastest = [min(market_runs) for market_runs in zip(*runs, strict=True)]
    parts = [
        f"{years} years {seconds:.2f} s"
        + (f" (and {exempt_seconds:.2f} s for inactive customers)" if exempt_seconds else "")
        for years, (seconds, exempt_seconds) in zip(markets, fastest, strict=True)
    ]
    print(f"{title}: {'; '.join(parts)}; {fastest[1][0] / fastest[0][0]:.2f}x", flush=True)


def compare_segments_runs(home_directory, repeats):
    """Print the mean of `repeats` alternating `geoab run segments`, with every query included."""
    environment = os.environ | {"GEOAB_HOME": str(home_directory)}
    measure_command(*GEOAB_COMMAND, "airflow", "version", environment=environment)  # its migration
    seconds = Counter()
    for years in (2, 10) * repeats:
        command = ("run", "segments", "--market", f"years_{years}", "--as-of", AS_OF)
        seconds[years] += measure_command(*GEOAB_COMMAND, *command, environment=environment)[0]
    parts = [f"{years} years {total / repeats:.2f} s" for years, total in seconds.items()]
    print(f"geoab run segments: {'; '.join(parts)}; {seconds[10] / seconds[2]:.2f}x")


def launch_test(engine, market):
    location_ids = [str(index) for index in range(LOCATION_COUNT)]
    split = Split.from_locations(test=location_ids[::2], control=location_ids[1::2])
    request = LaunchRequest(name="test", start=AS_OF - dt.timedelta(days=28), force=True)
    launch_experiment(request, split, market, today=AS_OF, store=engine, warehouse=engine)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows-per-day", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        markets_text = "".join(SEGMENTS_MARKET_TEMPLATE.format(years=years) for years in (2, 10))
        Path(directory, "geoab.toml").write_text(markets_text)
        engine = stack.enter_context(open_home(Path(directory))).store
        values = {"rows_per_day": args.rows_per_day, "location_count": LOCATION_COUNT}
        with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
            for years in (2, 4, 10):
                connection.execute(text(CREATE_TABLE_SQL.format(years=years)), values)
            connection.execute(text("vacuum analyze"))

        def compare(title, pipeline, tasks, min_years=2, **settings):
            markets = {
                years: build_market(years, args.rows_per_day, **settings)
                for years in (min_years, 10)
            }
            compare_depths(title, engine, pipeline, tasks.extract, markets, args.repeats)

        compare("geo", "geo", geo_tasks)
        first_orders = {"new_customers": {"first_orders": True}}
        compare(
            "geo with first orders, which need all time", "geo", geo_tasks, metrics=first_orders
        )
        launch_test(engine, build_market(2, args.rows_per_day))
        compare("readout", "readout", readout_tasks)
        compare("site", "site", site_tasks)
        compare("segments, whose value model reads four years", "segments", segments_tasks)
        compare("segments, with those four years in both", "segments", segments_tasks, min_years=4)
        compare_segments_runs(directory, args.repeats)


if __name__ == "__main__":
    main()
