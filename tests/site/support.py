"""Builders of layouts, visits and runs for the site tests."""

import datetime as dt
import json
import re
import signal
from contextlib import contextmanager

import pandas as pd

from geoab_tasks.site import variant_id
from geoab_tasks.site.bandit.layout import ORIGINAL, SiteLayout, Slot
from geoab_tasks.site.pipeline import tasks
from geoab_tasks.site.storage.layouts import read_layout, save_layout
from geoab_tasks.warehouse.copy import write_frame
from tests.services import run_service
from tests.support import make_market, run_query, run_tasks

NOON = dt.datetime(2026, 3, 2, 12, tzinfo=dt.UTC)
TRAINING_TASKS = (tasks.validate, tasks.update_map, tasks.recluster, tasks.update_variants)


def shift_noon(minutes):
    return NOON + dt.timedelta(minutes=minutes)


def make_headline_slot(*values, selector="#headline"):
    return Slot(name="headline", kind="text", selector=selector, values=values)


def define_layout(store, *slots, market="fi", saved_at=NOON - dt.timedelta(days=400)):
    """Save `slots` as the market's next layout version."""
    with store.begin() as connection:
        version, layout = read_layout(connection, market).version, SiteLayout(slots=slots)
        save_layout(
            connection, market, layout, replaces=version, saved_by="test", saved_at=saved_at
        )


def make_visit(
    user_id, visited_at, *, converted_at=None, headline="Hello", is_holdout=False, features=None
):
    page = {"headline": ORIGINAL if is_holdout else headline}
    return {
        "market": "fi",
        "user_id": user_id,
        "visited_at": visited_at,
        "features": json.dumps(features or {"device": "mobile"}),
        "is_holdout": is_holdout,
        "holdout_share": 0.1,
        "cluster_id": 1,
        "variant_id": variant_id(page),
        "page": json.dumps(page),
        "probability": 0.5,
        "layout_version": 1,
        "converted_at": converted_at,
    }


def make_visits(visited_at, visit_count=300, id_prefix="v"):
    """Half see "Welcome", of whom a third convert. Half see "Hello", and none converts."""
    return [
        make_visit(
            f"{id_prefix}{index}",
            visited_at,
            headline="Welcome" if index % 2 else "Hello",
            converted_at=visited_at if index % 6 == 1 else None,
        )
        for index in range(visit_count)
    ]


def record_visits(store, visits):
    with store.begin() as connection:
        write_frame(connection, "geoab", "site_visits", pd.DataFrame(visits))


def read_visits(store):
    return run_query(store, "select * from geoab.site_visits order by visited_at")


def read_result_totals(store):
    counts = "visits, conversions, waiting_visits, waiting_conversions"
    return tuple(run_query(store, f"select {counts} from geoab.current_site_results").iloc[0])


def read_model_totals(store):
    counts = "sum(visits) as visits, sum(conversions) as conversions"
    return tuple(run_query(store, f"select {counts} from geoab.current_site_clusters").iloc[0])


def run_site(store, as_of, *, report=False, **settings):
    """Run the site tasks up to `publish`, or up to `report`, with these `site` settings."""
    later_tasks = (*TRAINING_TASKS, tasks.publish, *[tasks.report] * report)
    market = make_market(site=settings)
    return run_tasks(store, "site", as_of, tasks.extract, *later_tasks, market=market)


def read_diagnostics(run):
    """Return the run's diagnostic messages by code."""
    return {entry["code"]: entry["message"] for entry in run.read_extraction().diagnostics}


def extract_numbers(message):
    return [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", message)]


@contextmanager
def run_geoab_serve(geoab):
    """Run `geoab serve` on a free port. Yield its process and base URL."""
    with run_service(geoab, ["serve", "--port", 0], "Serving on", signal.SIGTERM) as (
        process,
        output,
    ):
        yield process, re.search(r"Serving on (\S+)\. ", output)[1]
