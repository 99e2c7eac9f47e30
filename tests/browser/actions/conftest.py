"""One market with a design, and one browser page, for the tests of all actions."""

from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from geoab_tasks.cli import app
from geoab_tasks.config import read_config
from geoab_tasks.orchestration.standalone.home import Home
from geoab_tasks.runs.publish import open_partition
from geoab_tasks.simulation.markets import simulate_market
from tests.browser.actions.support import (
    MARKET,
    PREFIX,
    TODAY,
    cancel_experiments,
    get_date,
    mark_valid,
    read_rows,
)
from tests.geo.support import TASKS
from tests.support import insert_rows, run_tasks

SIMULATED = simulate_market(12, 140, seed=1, mean_orders=25, events=False)
NAMES = ["<b>Turku</b>", *(f"Town {letter}" for letter in "ABCDEFGHIJK")]


def insert_orders(store):
    daily = SIMULATED.to_daily()
    daily["date"] += pd.Timestamp(get_date(-1)) - daily["date"].max()
    rows = daily.loc[daily.index.repeat(daily["orders"].astype(int))]
    numbers = np.arange(len(rows))
    orders = {
        "order_id": numbers.astype(str),
        "location_id": rows["location_id"].to_numpy(),
        "ordered_at": (rows["date"].dt.tz_localize("UTC") + pd.Timedelta(hours=12)).array,
        "user_id": [f"u{number % 50}" for number in numbers],
        "amount": 20.0 + numbers % 30,
    }
    insert_rows(store, "orders", orders, market=MARKET)


def publish_segments(run):
    mark_valid(run)
    segments = pd.DataFrame({"segment_id": [1, 2], "name": ["Loyal", "Rare"]})
    members = pd.DataFrame({"user_id": ["u1", "u2"], "segment_id": [1, 2]})
    with open_partition(run) as partition:
        partition.replace("segments", segments.assign(customers=1, revenue=1, customer_share=0.5))
        partition.replace("segment_assignments", members)


@pytest.fixture(scope="package")
def design_id(up):
    """The recommended design of a geo run for a test that starts in a week."""
    geotargets = pd.DataFrame({"Criteria ID": range(100, 112), "Name": NAMES})
    geotargets["Canonical Name"] = geotargets["Name"] + ",Finland"
    geotargets[["Country Code", "Target Type", "Status"]] = "FI", "City", "Active"
    geotargets.to_csv(up.geoab.home / "geotargets.csv", index=False)
    with (up.geoab.home / "geoab.toml").open("a") as config:
        config.write(f'\n[markets.{MARKET}.exports]\ngeotargets = "geotargets.csv"\n')
    locations = SIMULATED.locations.assign(name=NAMES, steerable=True)
    insert_rows(up.store, "locations", locations, market=MARKET)
    insert_orders(up.store)
    market = read_config(up.geoab.home).get_market(MARKET)
    run_tasks(up.store, "segments", TODAY, lambda *_: None, publish_segments, market=market)
    settings = market.geo.model_copy(update={"start": get_date(7)})
    run_tasks(up.store, "geo", TODAY, *TASKS, market=market.model_copy(update={"geo": settings}))
    return read_rows(up, "geo_splits").query("rank == 1")["design_id"].item()


@pytest.fixture(scope="package")
def page(up, design_id):
    with up.open_browser(username="analyst") as page:
        yield page


@pytest.fixture(autouse=True)
def _cancel_experiments_afterwards(browser_available, up):
    yield
    cancel_experiments(up)


@pytest.fixture
def run_cli(up, monkeypatch):
    """Run a command in this process, which is faster than `up.geoab`."""
    # MARKET maps no source, and reading the Connection would configure Airflow in this process.
    monkeypatch.setattr(Home, "warehouse", up.store)

    def run_cli(*arguments):
        result = CliRunner(env={"GEOAB_HOME": str(up.geoab.home)}).invoke(
            app, [*map(str, arguments), "--market", MARKET], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    return run_cli


@pytest.fixture
def launch_running(run_cli, design_id):
    """A function that launches a test on its eighth day, and returns its path."""

    def launch_running(name, *options):
        start = get_date(-7)
        run_cli(
            "experiment",
            "launch",
            name,
            "--design",
            design_id,
            "--start",
            start,
            "--force",
            *options,
        )
        return f"{PREFIX}/experiments/{quote(name)}"

    return launch_running
