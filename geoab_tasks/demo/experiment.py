"""The demo's experiment: a video campaign on the recommended split."""

import datetime as dt

from sqlalchemy import text

from geoab_tasks.demo.calendar import DESIGN_DAY, END
from geoab_tasks.demo.market import Demo
from geoab_tasks.experiments.launch import LaunchRequest, launch_experiment
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.geo.pipeline.launched import read_experiments
from geoab_tasks.simulation.bookings import simulate_customers
from geoab_tasks.simulation.campaign import simulate_extra_orders, simulate_spend
from geoab_tasks.simulation.towns import TIMEZONE
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.statements import load_sql

CHANNEL = "video"
START = dt.date(2026, 10, 12)
REQUEST = LaunchRequest(
    name="autumn-video", start=START, days=28, cooldown_days=7, channel=CHANNEL, author="demo"
)


def run_experiment_demo(demo: Demo) -> None:
    experiment = _launch_once(demo)
    with demo.store.connect() as connection:
        orders = read_frame(
            connection,
            load_sql("demo/organic_orders"),
            market=demo.market.name,
            timezone=TIMEZONE,
            start=experiment.start,
            end=experiment.end,
        )
    test_ids = experiment.split.test_locations
    extra = simulate_extra_orders(
        orders[orders["location_id"].isin(test_ids)], simulate_customers()
    )
    demo.load("orders", extra)
    demo.load("spend", simulate_spend(extra, test_ids, experiment.start, experiment.end, CHANNEL))
    demo.run("readout", END)


def _launch_once(demo: Demo) -> Experiment:
    recommended = text(
        "select design_id from geoab.geo_splits where market = :m and as_of = :day and rank = 1"
    )
    with demo.store.connect() as connection:
        launched = {
            experiment.name: experiment
            for experiment in read_experiments(connection, demo.market.name)
        }
        design_id = connection.scalar(recommended, {"m": demo.market.name, "day": DESIGN_DAY})
    if REQUEST.name in launched:
        return launched[REQUEST.name]
    databases = {"store": demo.store, "warehouse": demo.store}
    return launch_experiment(REQUEST, design_id, demo.market, today=START, **databases).experiment
