"""Data and helpers that the segments tests share."""

import datetime as dt

import numpy as np
import pandas as pd

from geoab_tasks.config.segments import FeatureRules
from geoab_tasks.loading import load
from geoab_tasks.segments import fit_segments
from geoab_tasks.segments.duckdb_adapter import create_frame_aggregator
from geoab_tasks.segments.pipeline import tasks
from geoab_tasks.simulation.bookings import simulate_bookings, simulate_customers
from geoab_tasks.simulation.customers import (
    AS_OF,
    build_level_probabilities,
    list_category_columns,
    simulate_labeled_bookings,
)
from tests.support import execute_sql, make_market, run_query, run_tasks

RUN_DATES = [AS_OF + dt.timedelta(weeks=weeks) for weeks in (0, 4, 8)]
BOOKINGS = simulate_bookings(simulate_customers(600), end=RUN_DATES[-1])
PUBLISHED_TABLES = [
    "segments",
    "segment_assignments",
    "segment_exclusions",
    "segment_profiles",
    "segment_features",
    "segment_k_scores",
    "segment_backtests",
    "segment_migrations",
    "segment_models",
    "segment_moves",
    "segment_values",
    "customer_values",
    "customer_value_scores",
    "customer_value_deciles",
    "customer_value_models",
]


def simulate_market(k, seed, customer_count=1_500):
    """Return bookings and true labels for the first `k` of five fixed segments."""
    rng = np.random.default_rng(seed)
    return simulate_labeled_bookings(
        rng,
        rng.integers(k, size=customer_count),
        repeat_rate=9,
        median_amount=[20, 40, 80, 160, 30][:k],
        level_probabilities={
            "cuisine": build_level_probabilities(5, 5, 0.85)[:k],
            "tier": build_level_probabilities(5, 3, 0.7)[:k],
        },
    )


def fit_with_defaults(bookings, **arguments):
    defaults = {"as_of": AS_OF, "categories": list_category_columns(bookings), "max_k": 7}
    return fit_segments(bookings, **defaults | arguments)


def get_segment_ids(segmentation):
    return segmentation.assignments.set_index("user_id")["segment_id"]


def compute_group_modes(values, groups):
    return values.groupby(groups).agg(lambda group: group.mode()[0])


def create_aggregator(bookings, categories=("cuisine",), timezone=None, **rules):
    return create_frame_aggregator(
        bookings, categories, as_of=AS_OF, timezone=timezone, rules=FeatureRules(**rules)
    )


def make_segments_market(sources=None, **settings):
    return make_market(segments={"min_k": 5, "max_k": 7} | settings, sources=sources or {})


def load_bookings(store, bookings=BOOKINGS):
    load(store, make_segments_market(), "bookings", bookings)
    return store


def skip_validation(run):
    """Replace the slow `validate` task, for data that is known to be valid."""
    execute_sql(run.store, "update geoab.extractions set is_valid = true")


def prepare_run(store, as_of, warehouse=None, validate=skip_validation, **settings):
    """Execute all tasks before `publish`."""
    run = run_tasks(
        store,
        "segments",
        as_of,
        tasks.extract,
        validate,
        tasks.transform,
        tasks.cluster,
        market=make_segments_market(**settings),
        warehouse=warehouse,
    )
    for arguments in tasks.choose_k(run):
        tasks.score(run, **arguments)
    tasks.profile(run)
    run_value_tasks(run)
    return run


def run_value_tasks(run):
    tasks.backtest_value(run)
    for arguments in tasks.fit_value(run):
        tasks.score_value(run, **arguments)
    tasks.profile_value(run)


def publish_run(store, as_of, **arguments):
    run = prepare_run(store, as_of, **arguments)
    tasks.publish(run)
    return run


def read_table(store, table):
    return run_query(store, f"select * from geoab.{table} as t order by t")


def assert_tables_equal(store, expected_store, tables=PUBLISHED_TABLES):
    for table in tables:
        expected = read_table(expected_store, table)
        pd.testing.assert_frame_equal(read_table(store, table), expected, obj=table)
