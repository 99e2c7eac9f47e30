"""Time geoab's extraction and publishing against the equivalent pandas code, on simulated orders.

python benchmarks/moving_data.py [--orders 5000000] [--rows 1000000]

Each measurement runs in a new process. Memory is the increase of its peak RSS after the set-up.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import text

from geoab_tasks.config import Market
from geoab_tasks.geo.pipeline.extraction import extract_orders
from geoab_tasks.runs.extraction import start_run
from geoab_tasks.runs.publish import open_partition
from geoab_tasks.warehouse.embedded import EmbeddedPostgres
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.migrate import migrate
from geoab_tasks.window import Window

TIMEZONE = "Europe/Helsinki"
WINDOW = Window.from_as_of("2026-01-01", TIMEZONE)
CREATE_TABLES_SQL = """
create table locations as
select n::text as location_id, 'Location ' || n as name, 60.0 as latitude, 25.0 as longitude
from generate_series(0, 999) as n;

create table orders as
select
    n::text as order_id,
    floor(1000 * random() ^ 2)::text as location_id,
    timestamptz '2024-01-02 00:00Z' + interval '729 days' / :orders * n as ordered_at,
    round((5 + 100 * random())::numeric, 2) as amount,
    case when random() < 0.02 then timestamptz '2025-01-01 00:00Z' end as cancelled_at
from generate_series(1, :orders) as n;

create table keyless_orders as select * from orders;
alter table orders add primary key (order_id);
"""


def start_geo_run(engine, extract, table="orders"):
    sources = {"orders": {"table": table}, "locations": {"table": "locations"}}
    market = Market(name="fi", timezone=TIMEZONE, sources=sources)
    return start_run(extract, "geo", market, WINDOW, store=engine, warehouse=engine)


def prepare_geoab_extract(engine, table):
    def extract(run, sources):
        extract_orders(run, sources, history_days=730)

    return lambda: start_geo_run(engine, extract, table)


def prepare_pandas_extract(engine, table):
    def run_once():
        orders = pd.read_sql(f"select * from {table}", engine)
        if table == "keyless_orders":
            assert not orders["order_id"].duplicated().any()
        orders = orders[orders["cancelled_at"].isna()]
        day = orders["ordered_at"].dt.tz_convert(TIMEZONE).dt.tz_localize(None).dt.normalize()
        orders.groupby([day, "location_id"])["amount"].agg(["size", "sum"])

    return run_once


def make_assignments(row_count):
    segments = np.random.default_rng(0).integers(1, 9, row_count)
    return pd.DataFrame(
        {"user_id": [f"u{index:07}" for index in range(row_count)], "segment_id": segments}
    )


def prepare_geoab_publish(engine, row_count):
    frame, run = make_assignments(row_count), start_geo_run(engine, lambda run, sources: None)
    with engine.begin() as connection:
        connection.execute(text("update geoab.extractions set is_valid = true"))

    def run_once():
        with open_partition(run) as partition:
            partition.replace("segment_assignments", frame)

    return run_once


def prepare_pandas_publish(engine, row_count):
    frame = make_assignments(row_count).assign(market="fi", as_of=WINDOW.date)
    table = {"name": "segment_assignments", "schema": "geoab"}
    return lambda: frame.to_sql(**table, con=engine, if_exists="append", index=False)


def measure_once(prepare, url, workload):
    engine = create_postgres_engine(url)
    with engine.begin() as connection:
        connection.execute(text("truncate geoab.segment_assignments; checkpoint"))
    run_once = prepare(engine, workload)
    before_kb, start_time = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    run_once()
    seconds = time.perf_counter() - start_time
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb) / 1024


def compare_implementations(title, prepare_geoab, prepare_pandas, url, workload, repeats):
    fastest = {}
    for prepare in (prepare_geoab, prepare_pandas):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            runs = [pool.apply(measure_once, (prepare, url, workload)) for _ in range(repeats)]
        fastest[prepare] = min(runs)
    (geoab_seconds, geoab_mb), (pandas_seconds, pandas_mb) = (
        fastest[prepare_geoab],
        fastest[prepare_pandas],
    )
    print(
        f"{title}: geoab {geoab_seconds:.2f} s, {geoab_mb:.0f} MB; "
        f"pandas {pandas_seconds:.2f} s, {pandas_mb:.0f} MB; "
        f"{pandas_seconds / geoab_seconds:.1f}x faster",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--orders", type=int, default=5_000_000)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        (server := EmbeddedPostgres(Path(directory))).lease(),
    ):
        url = get_embedded_url(server, "geoab")
        engine = create_postgres_engine(url)
        migrate(engine)
        with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
            connection.execute(text(CREATE_TABLES_SQL), {"orders": args.orders})
            connection.execute(text("vacuum analyze"))
        extractors = prepare_geoab_extract, prepare_pandas_extract
        compare_implementations(
            "extract, table with a key", *extractors, url, "orders", args.repeats
        )
        compare_implementations(
            "extract, table without one", *extractors, url, "keyless_orders", args.repeats
        )
        compare_implementations(
            "publish", prepare_geoab_publish, prepare_pandas_publish, url, args.rows, args.repeats
        )


if __name__ == "__main__":
    main()
