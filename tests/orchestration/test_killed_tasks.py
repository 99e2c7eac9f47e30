"""An extract task that Airflow kills or times out cancels its query, and may be retried."""

import json
import subprocess
import sys

CONFIG = """
[markets.fi]
timezone = "UTC"
sources.bookings.query = '''
select 'b' as booking_id, 'u' as user_id, now() - interval '1 day' as booked_at, 1 as amount
from pg_sleep(3000)
'''
"""
# Runs the task in its own process, as a worker does. The process outlives it, so only a
# cancellation can end the query. SIGALRM is how Airflow's execution_timeout expires.
WORKER_SCRIPT = """
import json, os, signal, sys, threading
from pathlib import Path
from geoab_tasks import resources
from geoab_tasks.orchestration.standalone.home import open_home
from tests.services import wait_until
from tests.support import run_query

def count_sleeping_queries():
    query = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"
    return int(run_query(store, query).iloc[0, 0])

def send_signal(name):
    wait_until(count_sleeping_queries)
    os.kill(os.getpid(), signal.Signals[name])

with open_home() as home:
    store, results = home.store, {}
    home.configure_airflow()
    from airflow.dag_processing.dagbag import DagBag
    from geoab_tasks.orchestration.standalone.execution_api import drop_unused_routes

    drop_unused_routes()
    dag = DagBag(resources.DAGS_DIRECTORY / "segments.py").dags["geoab_segments_fi"]
    for name in ("SIGTERM", "SIGALRM", "SIGINT"):
        for task in dag.tasks:
            task.retries = 0
            task.on_failure_callback = [lambda context: errors.append(context["exception"])]
        errors = []
        threading.Thread(target=send_signal, args=[name]).start()
        dag.test(logical_date=None)
        results[name] = [type(errors[0]).__name__, count_sleeping_queries()]
Path(sys.argv[1]).write_text(json.dumps(results))
"""


def test_signal_fails_the_task_and_leaves_no_query(migrated_geoab, tmp_path):
    geoab = migrated_geoab
    (geoab.home / "geoab.toml").write_text(CONFIG)
    result_path = tmp_path / "results.json"
    command = [sys.executable, "-c", WORKER_SCRIPT, result_path]
    subprocess.run(command, env=geoab.environment, check=True)
    # None of these errors is one that stops Airflow from retrying.
    assert json.loads(result_path.read_text()) == {
        "SIGTERM": ["SystemExit", 0],
        "SIGALRM": ["AirflowTaskTimeout", 0],
        "SIGINT": ["KeyboardInterrupt", 0],
    }
