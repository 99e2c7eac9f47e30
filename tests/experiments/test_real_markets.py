"""Planted lifts in weekly rows, states, waves and a named metric, through the real CLI and DAGs."""

import pandas as pd
import pytest

from geoab_tasks.orchestration.standalone.home import open_home
from tests.commands import ForkedCommand
from tests.support import run_query

CONFIG = """
[markets.us]
timezone = "America/Chicago"
geo = { designs = 1, restarts = 10, max_k = 4 }

[markets.de]
timezone = "Europe/Berlin"
geo = { designs = 1, restarts = 10, max_k = 4, group_by = "state" }

[markets.waves]
timezone = "Europe/Berlin"

[markets.br]
timezone = "America/Sao_Paulo"
metrics = { new_customers = { first_orders = true } }
geo = { designs = 1, restarts = 10, max_k = 4, metric = "new_customers" }
"""


@pytest.fixture(scope="module")
def home(create_home, shared_data):
    """One home for all markets, so that Postgres and Airflow are set up once."""
    directory = create_home()
    (directory / "geoab.toml").write_text(CONFIG)
    with open_home(directory) as home:
        yield home


class MarketCommands:
    """Runs `geoab` in one market, whose experiment is named test."""

    def __init__(self, home, market):
        self.home, self.market = home, market

    def run(self, *arguments):
        return ForkedCommand(self.home.directory)(*arguments, "--market", self.market)

    def write_csv(self, name, rows):
        path = self.home.directory / f"{self.market}-{name}.csv"
        rows.to_csv(path, index=False)
        return path

    def load(self, kind, rows, *options):
        self.run("load", kind, self.write_csv(kind, rows), *options)

    def read_table(self, name):
        query = f"select * from geoab.{name} where market = :market"
        return run_query(self.home.store, query, market=self.market)

    def launch_design(self, start):
        """Return the ids of the test locations."""
        self.run("run", "geo", "--as-of", start)
        design_id = self.read_table("current_geo_splits").query("rank == 1")["design_id"].item()
        self.run("experiment", "launch", "test", "--design", design_id, "--start", start, "--force")
        return self.read_table("experiment_locations").query("arm == 'test'")["location_id"]

    def assert_lift_is_recovered(self, as_of, metric, planted_lift):
        output = self.run("run", "readout", "--as-of", as_of)
        result = self.read_table("current_experiment_results").set_index("metric").loc[metric]
        interval = f"{result['lift_low']:+.2%} to {result['lift_high']:+.2%}"
        print(f"{self.market}: planted {planted_lift:+.2%}, read {result['lift']:+.2%}, {interval}")
        assert f"test (final): The campaign raised {metric} by" in output
        # One test in ten misses its own interval, so this bound is wider.
        error = (1 + result["lift"]) / (1 + planted_lift) - 1
        assert abs(error) < min(3 * result["standard_error"], planted_lift / 3)
        return result


def read_data(shared_data, name):
    return pd.read_csv(shared_data / f"{name}.csv.gz", dtype={"location_id": str})


def plant_lift(daily, is_treated, lift):
    totals = daily.columns.intersection(["orders", "revenue"])
    return daily.assign(**daily[totals].mul(1 + lift * is_treated, axis=0))


def test_weekly_rows_that_are_dated_by_their_last_day(home, shared_data):
    market, weekly = MarketCommands(home, "us"), read_data(shared_data, "walmart/daily")
    start, end = "2012-06-02", "2012-06-29"  # a Saturday and a Friday
    market.load("daily-orders", weekly[weekly["date"] < start], "--period", "week-ending")
    test_ids = market.launch_design(start)
    weekly = weekly[weekly["date"] >= start]
    is_treated = weekly["location_id"].isin(test_ids) & (weekly["date"] <= end)
    weekly = plant_lift(weekly, is_treated, 0.10)
    market.load("daily-orders", weekly, "--period", "week-ending")
    market.assert_lift_is_recovered("2012-07-03", "orders", 0.10)
    weeks = market.read_table("current_experiment_days")["date"]
    assert sorted(weeks) == list(pd.date_range(start, end, freq="7D"))


def test_media_that_is_bought_by_state(home, shared_data):
    market, daily = MarketCommands(home, "de"), read_data(shared_data, "rossmann/daily")
    locations, start, end = read_data(shared_data, "rossmann/locations"), "2014-05-05", "2014-06-01"
    market.load("locations", locations)
    market.load("daily-orders", daily[daily["date"] < start])
    test_ids = market.launch_design(start)
    arms = market.read_table("experiment_locations").merge(locations, on="location_id")
    assert set(arms.groupby("state")["arm"].nunique()) == {1}

    states = locations.set_index("location_id")["state"]
    daily = daily[daily["date"].between(start, end)]
    is_treated = daily["location_id"].map(states).isin(states[test_ids])
    market.load("daily-orders", plant_lift(daily, is_treated, 0.08))
    market.assert_lift_is_recovered("2014-06-02", "orders", 0.08)


def test_three_waves_with_shared_controls(home, shared_data):
    market = MarketCommands(home, "waves")
    daily = read_data(shared_data, "rossmann/daily").query("'2013-09-01' <= date <= '2014-03-16'")
    arms = pd.DataFrame({"location_id": sorted(set(daily["location_id"])), "arm": "control"})
    arms.loc[::3, "arm"] = "test"
    for index, start in enumerate(["2014-02-03", "2014-02-17", "2014-03-03"]):
        arms.loc[3 * index :: 9, "start"] = start
    starts = daily["location_id"].map(arms.set_index("location_id")["start"])
    market.load("daily-orders", plant_lift(daily, daily["date"] >= starts, 0.10))
    options = "--arms", market.write_csv("arms", arms), "--days", 42, "--channel", "the campaign"
    assert "start in waves" in market.run("experiment", "launch", "test", *options, "--force")
    market.assert_lift_is_recovered("2014-03-17", "orders", 0.10)

    locations = market.read_table("current_experiment_location_results").dropna(subset="lift")
    assert ((locations["lift_low"] < 0.10) & (locations["lift_high"] > 0.10)).mean() >= 0.75
    pooled = market.run("experiment", "pool", "--channel", "the campaign")
    assert "Over 1 test, the lift of the campaign in orders is +" in pooled


def test_new_customers_from_order_rows(home, shared_data):
    market, start, stop = MarketCommands(home, "br"), "2018-04-02", "2018-04-30"
    orders = read_data(shared_data, "olist/orders").drop(columns=["town", "postcode"])
    orders = orders[~orders.pop("order_status").isin(["canceled", "unavailable"])]
    orders = orders[orders["ordered_at"] < stop].sort_values(["ordered_at", "order_id"])
    market.load("locations", read_data(shared_data, "olist/locations"))
    market.load("orders", orders)
    test_ids = market.launch_design(start)

    first_orders = orders.drop_duplicates("user_id")
    first_orders = first_orders[
        first_orders["location_id"].isin(test_ids) & (first_orders["ordered_at"] >= start)
    ]
    # Of the extra orders, half come from new customers and half from returning ones.
    copies = first_orders.assign(order_id=first_orders["order_id"] + 10**6)
    new, returning = copies[::4].assign(user_id=copies["user_id"][::4] + 10**6), copies[1::4]
    market.load("orders", pd.concat([new, returning]))
    result = market.assert_lift_is_recovered(stop, "new_customers", len(new) / len(first_orders))
    assert result["observed"] == pytest.approx(len(first_orders) + len(new), rel=0.02)
