"""Helpers that the tests of all pipelines share."""

from unittest import mock

import pandas as pd
from sqlalchemy import text

from geoab_tasks.config import Market
from geoab_tasks.runs.extraction import start_run
from geoab_tasks.warehouse.copy import read_frame, write_frame
from geoab_tasks.window import Window


def make_market(**settings):
    return Market.model_validate({"name": "fi", "timezone": "Europe/Helsinki"} | settings)


def insert_rows(store, table, rows, market="fi"):
    """Insert `rows` into source.TABLE directly, bypassing `geoab load`."""
    with store.begin() as connection:
        write_frame(connection, "source", table, pd.DataFrame(rows).assign(market=market))


def run_query(store, sql, **values):
    with store.connect() as connection:
        return read_frame(connection, text(sql), **values)


def execute_sql(store, sql):
    with store.begin() as connection:
        connection.execution_options(no_parameters=True).exec_driver_sql(sql)


def run_tasks(store, pipeline, as_of, extract_task, *later_tasks, market=None, warehouse=None):
    """Call an extract task and then `later_tasks` in order, without Airflow. Return the run."""
    market = market or make_market()
    window = Window.from_as_of(as_of, market.timezone, intraday=pipeline == "site")
    run = start_run(
        extract_task, pipeline, market, window, store=store, warehouse=warehouse or store
    )
    for task in later_tasks:
        task(run)
    return run


def allow_future_as_of():
    """Return a context in which a future `as_of` is accepted, as it was in version 0.1.0."""
    return mock.patch.object(Window, "reject_future")
