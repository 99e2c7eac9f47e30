"""Starts one `geoab up` for all tests in this package, because its start-up is slow."""

import datetime as dt
import json
from pathlib import Path

import psutil
import pytest

from geoab_tasks.orchestration.standalone.home import open_home
from tests.browser.support import (
    ANALYST_MARKETS,
    RESTRICTED_MARKET,
    SCHEDULED_DATE,
    WAREHOUSE_PASSWORD,
    insert_market_data,
)
from tests.commands import Command
from tests.services import is_alive, run_geoab_up
from tests.stores import create_pooled_engine

_SCHEDULE = f"0 21 {SCHEDULED_DATE.day} {SCHEDULED_DATE.month} *"
_MARKET_TEMPLATE = f"""
[markets.{{name}}]
timezone = "America/New_York"
pipelines = ["geo"]
geo = {{{{ schedule = "{_SCHEDULE}", restarts = 10, max_k = 5, designs = 1 }}}}
"""
_WORKSPACE_MARKET_TEMPLATE = """
[markets.{name}]
timezone = "UTC"
pipelines = ["geo", "readout"]
geo = {{ schedule = "0 0 1 1 *", restarts = 10, max_k = 5, designs = 2 }}
readout = {{ schedule = "0 0 1 1 *", currency = "€" }}
"""
_WORKSPACE_MARKETS = (*ANALYST_MARKETS, RESTRICTED_MARKET)
_USERS = "admin:admin,guest:viewer,manager:user,analyst:user,reader:viewer,designer:user"
_OTHER_SETTINGS = """
[markets.offline.sources]
locations.table = "locations"

[markets.shop]
timezone = "UTC"
pipelines = ["site"]
site = {{ schedule = "0 0 1 1 *", demo_shop = true, holdout_share = 0, wait_minutes = 0 }}

[markets.crm]
timezone = "UTC"
pipelines = ["segments"]
segments = {{ schedule = "0 0 1 1 *", k = 5 }}
readout = {{ currency = "€" }}

[markets.audited]
timezone = "UTC"
pipelines = ["geo"]
geo = {{ schedule = "0 0 1 1 *" }}
validation.suites = [{{ input = "orders", file = "contract.json" }}]

[markets."invalid name"]
timezone = "UTC"

[connections]
warehouse = "offline"

[[on_failure]]
notifier = "tests.browser.doubles.FileNotifier"
options.path = "{home}/notified.txt"
options.text = "{{{{ dag.dag_id }}}} {{{{ ti.task_id }}}}: {{{{ exception }}}}"
"""
# Days between the end of each market's orders and tomorrow.
_DAYS_BEHIND_BY_MARKET = {"scheduled": 0, "backfilled": 0, "stale": 40, "offline": 0}


@pytest.fixture(scope="package")
def up(tmp_path_factory):
    geoab = Command(tmp_path_factory.mktemp("home"))
    markets = "".join(_MARKET_TEMPLATE.format(name=name) for name in _DAYS_BEHIND_BY_MARKET)
    markets += "".join(_WORKSPACE_MARKET_TEMPLATE.format(name=name) for name in _WORKSPACE_MARKETS)
    (geoab.home / "geoab.toml").write_text(markets + _OTHER_SETTINGS.format(home=geoab.home))
    unreachable_connection = {
        "login": "reader",
        "password": WAREHOUSE_PASSWORD,
        "extra": {"host": str(geoab.home)},
    }
    geoab.environment |= {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "AIRFLOW_CONN_OFFLINE": json.dumps({"conn_type": "postgres"} | unreachable_connection),
        # The DAGs do not change, and parsing them again competes with the tests for the CPU.
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.browser.doubles.PerDagAuthManager",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": _USERS,
    }
    with open_home(geoab.home) as home:
        for name, days_behind in _DAYS_BEHIND_BY_MARKET.items():
            last_day = dt.date.today() + dt.timedelta(days=1 - days_behind)
            insert_market_data(home.store, name, last_day)
        # A backfill must work before Airflow has ever started in this home.
        dates = ("--from-date", SCHEDULED_DATE, "--to-date", SCHEDULED_DATE)
        output = geoab("airflow", "backfill", "create", "--dag-id", "geoab_geo_backfilled", *dates)
        assert "geoab up" in output
        with run_geoab_up(geoab) as up:
            up.store = create_pooled_engine(home.store.url)
            yield up
            processes = psutil.Process(up.process.pid).children(recursive=True)
    assert up.process.returncode == 0
    assert not any(map(is_alive, processes))
