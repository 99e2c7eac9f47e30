"""The demo's site: two weeks of simulated visits, to which the shop's page adapts."""

import datetime as dt
import sys
from shlex import quote
from zoneinfo import ZoneInfo

import pandas as pd
from sqlalchemy import Connection, Engine, text

from geoab_tasks.config import Market, get_home_directory
from geoab_tasks.demo.calendar import END
from geoab_tasks.demo.market import Demo
from geoab_tasks.runs.extraction import start_run
from geoab_tasks.simulation.shop_traffic import LAYOUT, simulate_visits
from geoab_tasks.simulation.towns import TIMEZONE
from geoab_tasks.site.pipeline import tasks
from geoab_tasks.site.serving.policy_reader import read_serving_policy
from geoab_tasks.site.storage.layouts import read_layout, save_layout
from geoab_tasks.warehouse.copy import write_frame
from geoab_tasks.window import Window, get_local_midnight

# A real site runs every 15 minutes, but four runs are enough to demonstrate learning.
_DAYS_BETWEEN_RUNS = (1, 2, 4, 7)
_VISITS_PER_DAY = 4_000
_HAS_VISITS_SINCE = text(
    "select exists (select from geoab.site_visits where market = :market and visited_at >= :start)"
)


def run_site_demo(demo: Demo) -> None:
    """Alternate simulated traffic and site runs. A repeated call adds no visits."""
    market = demo.market
    start = get_local_midnight(END - dt.timedelta(days=sum(_DAYS_BETWEEN_RUNS)), ZoneInfo(TIMEZONE))
    with demo.store.begin() as connection:
        if not read_layout(connection, market.name).version:
            save_layout(
                connection, market.name, LAYOUT, replaces=0, saved_by="demo", saved_at=start
            )
    for days in _DAYS_BETWEEN_RUNS:
        with demo.store.begin() as connection:
            if not connection.scalar(_HAS_VISITS_SINCE, {"market": market.name, "start": start}):
                insert_simulated_visits(
                    connection, market, start, days=days, per_day=_VISITS_PER_DAY
                )
        start += dt.timedelta(days=days)
        if start < Window.from_as_of(END, TIMEZONE).cutoff:
            run_site_tasks(demo.store, market, start)
    demo.run("site", END)
    command = f"GEOAB_HOME={quote(str(get_home_directory()))} {quote(sys.argv[0])}"
    print(f"To see the shop:  {command} serve\nTo edit its page: {command} up\n")


def insert_simulated_visits(
    connection: Connection, market: Market, start: dt.datetime, *, days: int, per_day: int
) -> pd.DataFrame:
    """Insert and return visits under the market's current policy: none if it has no slots."""
    policy = read_serving_policy(connection, market)
    if policy is None:
        return pd.DataFrame()
    visits = simulate_visits(policy, start, days=days, per_day=per_day)
    write_frame(connection, "geoab", "site_visits", visits.assign(market=market.name))
    return visits


def run_site_tasks(store: Engine, market: Market, as_of: dt.datetime) -> None:
    """Run the DAG's tasks up to `publish` in this process, which avoids Airflow's start-up time."""
    window = Window.from_as_of(as_of, market.timezone, intraday=True)
    run = start_run(tasks.extract, "site", market, window, store=store, warehouse=store)
    for task in (tasks.validate, tasks.update_map, tasks.recluster, tasks.update_variants):
        task(run)
    tasks.publish(run)
