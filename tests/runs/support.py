"""Helpers for tests of the run lifecycle."""

from geoab_tasks.runs.publish import open_partition
from tests.support import execute_sql, run_tasks


def start_valid_run(store, as_of):
    """Start a readout run that stages nothing, and mark it as validated."""
    run = run_tasks(store, "readout", as_of, lambda run, sources: None)
    execute_sql(store, "update geoab.extractions set is_valid = true")
    return run


def publish_empty_run(run):
    with open_partition(run):
        pass
