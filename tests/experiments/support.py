"""A simulated market in a results store, and the means to launch and read out tests in it."""

import datetime as dt
from dataclasses import dataclass

from sqlalchemy import Engine

from geoab_tasks.experiments.launch import LaunchRequest, launch_experiment
from geoab_tasks.experiments.pipeline import tasks
from geoab_tasks.experiments.registry import read_experiment
from geoab_tasks.experiments.reporting.page import read_experiment_page
from geoab_tasks.geo import Split
from geoab_tasks.simulation.markets import simulate_market
from tests.support import insert_rows, make_market, run_query, run_tasks

MARKET = simulate_market(24, 260, seed=3, events=False)
LOCATION_IDS = list(MARKET.orders.columns)
SPLIT = Split.from_locations(
    test=LOCATION_IDS[::3], control=LOCATION_IDS[1::3] + LOCATION_IDS[2::3]
)
FIRST_ROW = 182
START = MARKET.get_date(FIRST_ROW)
ORDER_VALUE = 40.0


def get_test_date(offset):
    """The day `offset` days after the start."""
    return START + dt.timedelta(days=offset)


def build_daily(lift=0.0, location_ids=SPLIT.test_locations, days=28):
    rows = MARKET.apply_lift(location_ids, lift, FIRST_ROW, FIRST_ROW + days).to_daily()
    return rows.assign(revenue=rows["orders"] * ORDER_VALUE)


def fill_store(store, lift=0.0, names=None):
    """`names` renames some locations, by id."""
    ids = MARKET.locations["location_id"]
    insert_rows(store, "locations", MARKET.locations.assign(name=ids.replace(names or {})))
    rows = build_daily(lift)
    insert_rows(store, "daily_orders", rows.assign(date=rows["date"].dt.date))
    return Shop(store)


@dataclass
class Shop:
    store: Engine

    def launch(
        self, name="spring", arms=SPLIT, *, start=START, force=True, settings=None, **options
    ):
        """`settings` are the market's."""
        request = LaunchRequest(name=name, start=start, force=force, **options)
        databases = {"store": self.store, "warehouse": self.store}
        return launch_experiment(
            request, arms, make_market(**settings or {}), today=dt.date(2030, 1, 1), **databases
        )

    def read_out(self, as_of, *, report=False, **settings):
        later = [tasks.validate, tasks.measure, tasks.publish, *[tasks.report] * report]
        market = make_market(**settings)
        return run_tasks(self.store, "readout", as_of, tasks.extract, *later, market=market)

    def read_report(self):
        """Return the newest readout report's summary and HTML."""
        query = "select summary, html from geoab.reports where pipeline = 'readout' order by as_of"
        return tuple(run_query(self.store, query).iloc[-1])

    def read_page(self, name="spring", today=START, **settings):
        """Return the content of the experiment's page. `settings` are the market's."""
        with self.store.connect() as connection:
            experiment = read_experiment(connection, "fi", name)
            return read_experiment_page(connection, make_market(**settings), experiment, today)

    def read_table(self, name, where="true"):
        return run_query(self.store, f"select * from geoab.{name} where {where}")

    def read_current(self, metric="orders"):
        return self.read_table("current_experiment_results", f"metric = '{metric}' and cell = 0")
