"""Parses the DAG files in a subprocess, as Airflow's DAG processor does."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from geoab_tasks.config import PIPELINES
from geoab_tasks.config.requests import PlanRequest, WhatIfRequest
from tests.support import run_query

REPOSITORY_ROOT = Path(__file__).parents[2]
SETTINGS = """
[connections]
results = "absent"

[[on_failure]]
notifier = "no.such.Notifier"

[markets]
scalar = "not a table"
fi = { timezone = "Europe/Helsinki" }
se = { timezone = "Europe/Stockholm", pipelines = ["segments"] }
typo = { timezone = "Europe/Oslo", geo = { duraton_days = 7 } }
never = { timezone = "UTC", geo = { schedule = "0 0 31 2 *" } }
"côte d'ivoire" = { timezone = "Africa/Abidjan" }
"""
PARSE_SCRIPT = """
import json, sys
from sqlalchemy import Engine, event

def reject_connection(*arguments):
    raise AssertionError("parsing connected to a database")

event.listen(Engine, "do_connect", reject_connection)

from airflow import plugins_manager
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.serialized_objects import DagSerialization

directory = DagBundlesManager().get_bundle("geoab").path
bag = DagBag(directory)
plugins = [plugin["name"] for plugin in plugins_manager.get_plugin_info(["name"])]
modules = sorted(sys.modules)
dags = {
    name: {
        "runbook": dag.doc_md,
        "is_manual": dag.schedule is None and dag.is_paused_upon_creation is False,
        "params": list(DagSerialization.from_dict(DagSerialization.to_dict(dag)).params),
        "assets": [asset.name for task in dag.tasks for asset in task.outlets],
        "tasks": {t.task_id: bool(t.execution_timeout and t.retries) for t in dag.tasks},
    }
    for name, dag in bag.dags.items()
}
result = {"errors": bag.import_errors, "modules": modules, "plugins": plugins, "dags": dags}
json.dump(result | {"directory": str(directory)}, open("parsed.json", "w"))
"""


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    """The DAGs, plugins and imports that an existing Airflow gets from the built wheel."""
    home = tmp_path_factory.mktemp("existing")
    build_command = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={home}",
    ]
    subprocess.run(build_command, cwd=REPOSITORY_ROOT, check=True)
    (wheel,) = home.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(home / "installed")
    (home / "geoab.toml").write_text(SETTINGS, encoding="utf-8")
    bundle = {"name": "geoab", "classpath": "geoab_tasks.orchestration.bundle.GeoabBundle"}
    environment = os.environ | {
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps([bundle | {"kwargs": {}}]),
        "AIRFLOW_HOME": str(home / "airflow"),
        "GEOAB_HOME": str(home),
        "PYTHONPATH": str(home / "installed"),
    }
    subprocess.run([sys.executable, "-c", PARSE_SCRIPT], cwd=home, env=environment, check=True)
    return json.loads((home / "parsed.json").read_text())


def test_wheel_provides_dags_and_plugin(parsed):
    assert parsed["errors"] == {}
    assert parsed["directory"].endswith("installed/geoab_tasks/bundled/dags")
    assert (Path(parsed["directory"]).parents[2] / "geoab_plugin.py").exists()
    assert "geoab" in parsed["plugins"]


def test_parsing_imports_no_slow_library(parsed):
    slow_modules = {"duckdb", "great_expectations", "matplotlib", "pandas", "scipy", "sklearn"}
    assert not slow_modules & set(parsed["modules"])


def test_market_has_only_configured_dags(parsed):
    assert [name for name in parsed["dags"] if name.endswith("_se")] == ["geoab_segments_se"]


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_valid_market_is_unaffected_by_invalid_markets(parsed, pipeline):
    dag = parsed["dags"][f"geoab_{pipeline}_fi"]
    assert set(dag["params"]) == ({*WhatIfRequest.model_fields} if pipeline == "geo" else {"as_of"})
    assert {"extract", "validate", "publish", "report"} <= dag["tasks"].keys()
    for task, has_timeout_and_retries in dag["tasks"].items():
        assert has_timeout_and_retries
        assert f"`{task}`" in dag["runbook"]


def test_plan_dag_has_no_schedule_and_no_assets(parsed):
    dag = parsed["dags"]["geoab_plan_fi"]
    assert (dag["is_manual"], dag["assets"]) == (True, [])
    assert set(dag["params"]) == set(PlanRequest.model_fields)
    assert list(dag["tasks"]) == ["extract", "validate", "plan", "publish_designs", "report"]
    assert all(f"`{task}`" in dag["runbook"] for task in dag["tasks"])


@pytest.mark.parametrize(
    ("market", "expected_text"),
    [
        ("scalar", "markets.scalar"),
        ("typo", "Did you mean 'duration_days'"),
        ("never", "markets.never.geo.schedule: '0 0 31 2 *'"),
        ("c-te-d-ivoire", "markets.côte d'ivoire.name"),
    ],
)
def test_invalid_market_runbook_names_invalid_key(parsed, market, expected_text):
    (dag,) = (dag for name, dag in parsed["dags"].items() if f"geoab_geo_{market}" in name)
    assert expected_text in dag["runbook"]


def test_assets_match_tables_with_current_view(parsed, store):
    views = run_query(store, "select viewname from pg_views where viewname like 'current%'")
    tables = set(views["viewname"].str.removeprefix("current_")) - {"runs"}
    dags = (parsed["dags"][f"geoab_{pipeline}_fi"] for pipeline in PIPELINES)
    assets = {asset for dag in dags for asset in dag["assets"]}
    assert assets == {f"geoab/fi/{table}" for table in tables}
