"""Write release_0_1_0/ from a home that geoab 0.1.0 fills with simulated data.

It imports that release's modules, so run it with a checkout of commit 31badd3 on the path:

    PYTHONPATH=CHECKOUT python -P tests/upgrade/make_fixture.py

The fixture represents data that users have stored. Never regenerate it with later code.
"""

import datetime as dt
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from geoab_tasks.demo.bookings import simulate_bookings, simulate_customers
from geoab_tasks.demo.orders import simulate_orders
from geoab_tasks.demo.shop.traffic import LAYOUT, simulate_visits
from geoab_tasks.demo.towns import load_towns
from geoab_tasks.orchestration.home import open_home
from geoab_tasks.site.layout import save_layout
from geoab_tasks.site.serving.offer import read_offer
from sqlalchemy import text

from geoab_tasks import loading
from geoab_tasks.warehouse.copy import write_frame
from geoab_tasks.warehouse.embedded import _binaries

OUTPUT_DIRECTORY = Path(__file__).parent / "release_0_1_0"
END = dt.date(2026, 11, 16)
CUSTOMER_COUNT = 300
CONFIG = """\
# The towns are real (GeoNames, CC BY 4.0); all else is simulated.

[markets.fi]
timezone = "Europe/Helsinki"
geo = { duration_days = 28, cost_per_incremental_order = 18 }
segments = { max_k = 6 }
readout = { currency = "€", revise_days = 90 }
site = { recluster_every = 300 }

[markets.se]
timezone = "CET"
pipelines = ["site"]
"""


def run_command(arguments):
    subprocess.run([sys.executable, "-P", "-m", "geoab_tasks.cli", *arguments.split()], check=True)


def load_inputs(home):
    random = np.random.default_rng(0)
    towns = load_towns().nlargest(26, "population").tail(20).reset_index(drop=True)
    orders = simulate_orders(towns, end=END, days=260, daily_orders=50)
    # Coarse values compress better.
    orders = orders.assign(
        ordered_at=orders["ordered_at"].dt.floor("h"),
        amount=orders["amount"].round(),
        user_id=[f"u{index}" for index in random.integers(0, CUSTOMER_COUNT + 50, len(orders))],
    )
    bookings = simulate_bookings(simulate_customers(CUSTOMER_COUNT), end=END)
    bookings["user_id"] = bookings["user_id"].replace({"u1": "17850", "u2": "13047.0"})
    visits = pd.DataFrame(
        {
            "visit_id": [f"v{index}" for index in range(600)],
            "variant": random.choice(["a", "b"], 600),
            "converted": random.random(600) < 0.2,
            "device": random.choice(["mobile", "desktop"], 600),
        }
    )
    for kind, rows in {"locations": towns, "orders": orders, "bookings": bookings}.items():
        loading.load(home.store, home.config.market("fi"), kind, rows)
    loading.load(home.store, home.config.market("se"), "visits", visits)


def launch_experiment(home, name, design_date, start):
    run_command(f"run segments --market fi --as-of {design_date}")
    run_command(f"run geo --market fi --as-of {design_date}")
    with home.store.connect() as connection:
        design_id = connection.scalar(
            text("select design_id from geoab.current_geo_splits where rank = 1")
        )
        location_ids = connection.scalars(
            text("select location_id from geoab.current_geo_assignments where arm = 'test'")
        ).all()
    options = f"--design {design_id} --start {start} --cooldown 7 --channel video --force"
    run_command(f"experiment launch {name} --market fi {options}")
    index = pd.MultiIndex.from_product(
        [pd.date_range(start, periods=28), sorted(set(location_ids))], names=["date", "location_id"]
    )
    spend = index.to_frame(index=False).assign(channel="video", cost=10.0)
    loading.load(home.store, home.config.market("fi"), "spend", spend)


def record_site_visits(home):
    start = dt.datetime(2026, 11, 13, tzinfo=dt.UTC)
    with home.store.begin() as connection:
        save_layout(connection, "fi", LAYOUT, replaces=0, saved_by="admin", saved_at=start)
    for day in range(3):
        with home.store.begin() as connection:
            offer = read_offer(connection, home.config.market("fi"))
            visits = simulate_visits(offer, start + dt.timedelta(days=day), days=1, per_day=400)
            write_frame(connection, "geoab", "site_visits", visits.assign(market="fi"))
        if day < 2:  # The last day's visits are left for the next run.
            run_command(f"run site --market fi --as-of 2026-11-{14 + day}")


def dump_rows(home):
    options = [
        *("--data-only", "--disable-triggers", "--schema=geoab", "--schema=source"),
        *("--exclude-table=geoab.schema_version", "--exclude-table-data=geoab.staging"),
        *(f"--host={home.server.socket_folder}", "--username=postgres", "geoab"),
    ]
    dump = subprocess.check_output([_binaries() / "pg_dump", *options])
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    (OUTPUT_DIRECTORY / "rows.sql.xz").write_bytes(lzma.compress(dump, preset=9))
    (OUTPUT_DIRECTORY / "geoab.toml").write_text(CONFIG, encoding="utf-8")


def main():
    with tempfile.TemporaryDirectory() as directory:
        os.environ["GEOAB_HOME"] = directory
        Path(directory, "geoab.toml").write_text(CONFIG, encoding="utf-8")
        with open_home() as home:
            load_inputs(home)
            launch_experiment(home, "summer", "2026-08-03", "2026-08-10")
            run_command("run readout --market fi --as-of 2026-09-14")
            launch_experiment(home, "autumn", "2026-10-26", "2026-11-02")
            run_command("segments pin --market fi --as-of 2026-10-26")
            run_command("run readout --market fi --as-of 2026-11-10")
            record_site_visits(home)
            run_command("run site --market se --as-of 2026-11-15")
            run_command("erase 17850 13047.0")
            run_command("erase u7 --market fi")
            dump_rows(home)


if __name__ == "__main__":
    main()
