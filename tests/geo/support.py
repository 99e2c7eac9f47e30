"""Runs the geo DAG's tasks in order, and reads what they stored."""

from geoab_tasks.geo.pipeline import tasks
from tests.support import make_market, run_query, run_tasks

TASKS = (
    tasks.extract,
    tasks.validate,
    tasks.cluster,
    tasks.choose_k,
    tasks.group_regions,
    tasks.assign_arms,
    tasks.calibrate,
    tasks.compare_methods,
    tasks.check_stability,
    tasks.aa_check,
    tasks.publish,
)


def run_geo(store, as_of, *, report=False, metrics=None, **settings):
    market = make_market(geo={"restarts": 20, "max_k": 8} | settings, metrics=metrics or {})
    return run_tasks(store, "geo", as_of, *TASKS, *[tasks.report] * report, market=market)


def read_failing_row_counts(store):
    """Return the failing rows of each check that has a message, by the check's name."""
    results = run_query(store, "select * from geoab.validation_results where message <> ''")
    return dict(zip(results["name"], results["failing_rows"], strict=True))
