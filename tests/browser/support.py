"""Values and helpers that the `up` fixture and its tests share."""

import datetime as dt

import pandas as pd

from geoab_tasks.simulation.markets import simulate_market
from tests.support import insert_rows

# The local date of the schedule's latest tick. In UTC, that tick is on the next day.
SCHEDULED_DATE = dt.date.today() - dt.timedelta(days=3)
# One for each test module that writes. No user but the admin may access RESTRICTED_MARKET.
ANALYST_MARKETS = ("plans", "launches", "results", "health")
RESTRICTED_MARKET = "restricted"
WAREHOUSE_PASSWORD = "correct-horse-battery"


def insert_market_data(store, name, last_day, *, location_count=12, day_count=140):
    market = simulate_market(location_count, day_count, seed=1, events=False)
    daily = market.to_daily()
    daily["date"] = (daily["date"] + (pd.Timestamp(last_day) - daily["date"].max())).dt.date
    locations = market.locations.assign(name=market.locations["location_id"], steerable=True)
    insert_rows(store, "locations", locations, market=name)
    insert_rows(store, "daily_orders", daily, market=name)
