"""The time and storage of a site run on a backlog, on 15 minutes of visits, and on past logs.

    python -m benchmarks.site_runs [--visits 1000000] [--logs FILE]

The tasks run in this process, so the times exclude Airflow's per-task start-up.
"""

import argparse
import datetime as dt
import tempfile
import time
from pathlib import Path

from sqlalchemy import Engine, text

from geoab_tasks.config import Market
from geoab_tasks.demo.site import insert_simulated_visits
from geoab_tasks.loading import load
from geoab_tasks.orchestration.standalone.home import open_home
from geoab_tasks.runs.extraction import start_run
from geoab_tasks.simulation.shop_traffic import LAYOUT
from geoab_tasks.site.pipeline import tasks
from geoab_tasks.site.pipeline.artifacts import VISITS
from geoab_tasks.site.storage.layouts import save_layout
from geoab_tasks.window import Window

START, DAYS = dt.datetime(2026, 1, 1, tzinfo=dt.UTC), 10
SETTINGS = '[markets.fi]\ntimezone = "UTC"\n[markets.logs]\ntimezone = "UTC"'
TASK_NAMES = ("validate", "update_map", "recluster", "update_variants", "publish", "report")
STORED_BYTES_QUERY = """
select pg_column_size(optimizer) + pg_column_size(html)
from geoab.site_checkpoints as checkpoints
join geoab.reports on (reports.market, reports.cutoff) = (checkpoints.market, checkpoints.as_of)
where extraction_id = :extraction_id
"""


def time_run(title: str, store: Engine, market: Market, as_of: dt.datetime) -> None:
    window = Window.from_as_of(as_of, "UTC", intraday=True)
    started_at, cpu_times = time.perf_counter(), [time.process_time()]
    run = start_run(tasks.extract, "site", market, window, store=store, warehouse=store)
    cpu_times.append(time.process_time())
    for name in TASK_NAMES:
        getattr(tasks, name)(run)
        cpu_times.append(time.process_time())
    wall_seconds = time.perf_counter() - started_at
    with store.connect() as connection:
        stored_bytes = connection.scalar(text(STORED_BYTES_QUERY), run.keys)
    breakdown = ", ".join(
        f"{name} {cpu_times[i + 1] - cpu_times[i]:.1f}"
        for i, name in enumerate(("extract", *TASK_NAMES))
    )
    visit_count = len(run.read_frame(VISITS, ["is_due"]))
    print(
        f"{title}: {visit_count:,} visits, {wall_seconds:.1f} s, "
        f"{cpu_times[-1] - cpu_times[0]:.1f} Python CPU s ({breakdown}), "
        f"stores {stored_bytes / 1e3:.0f} kB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, default=1_000_000, help=f"over {DAYS} days")
    parser.add_argument("--logs", type=Path, help="a file for `geoab load visits`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        (Path(directory) / "geoab.toml").write_text(SETTINGS)
        with open_home(Path(directory)) as home:
            store, market = home.store, home.config.get_market("fi")
            with store.begin() as connection:
                save_layout(connection, "fi", LAYOUT, replaces=0, saved_by="", saved_at=START)
                for day in range(DAYS):
                    start, per_day = START + dt.timedelta(days=day), options.visits // DAYS
                    insert_simulated_visits(connection, market, start, days=1, per_day=per_day)
                table_bytes = connection.scalar(
                    text("select pg_total_relation_size('geoab.site_visits')")
                )
            print(f"A stored visit takes {table_bytes / options.visits:.0f} bytes.")
            time_run("imports", store, market, START + dt.timedelta(seconds=1))
            evening = START + dt.timedelta(days=DAYS, hours=-4)
            time_run("backlog", store, market, evening)
            time_run("next 15 minutes", store, market, evening + dt.timedelta(minutes=15))
            if options.logs:
                load(store, home.config.get_market("logs"), "visits", options.logs)
                time_run("past logs", store, home.config.get_market("logs"), evening)


if __name__ == "__main__":
    main()
