"""Runs the tutorial's commands from a built wheel, outside the checkout, in a path with spaces."""

import datetime as dt
import io
import os
import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from geoab_tasks.simulation.orders import simulate_orders
from geoab_tasks.simulation.towns import load_towns

REPOSITORY_ROOT = Path(__file__).parents[1]
PLANTED_LIFT = 0.25
HEADERS = {
    "order_id": "Order ID",
    "location_id": "Town ID",
    "ordered_at": "Created",
    "amount": "Total",
}


def run_command(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_command(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        directory,
        cwd=REPOSITORY_ROOT,
    )
    return next(directory.glob("*.whl"))


@pytest.fixture
def shell(wheel, tmp_path):
    """A work directory, and a function that runs Bash there with the wheel installed.

    The wheel's dependencies come from the current environment.
    """
    venv, work_directory = tmp_path / "my tools", tmp_path / "my test"
    run_command(sys.executable, "-m", "venv", "--without-pip", venv)
    python = venv / "bin" / "python"
    run_command(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    packages = next(venv.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    work_directory.mkdir()
    environment = os.environ | {"PATH": f"{python.parent}:{os.environ['PATH']}", "GEOAB_HOME": "."}
    return work_directory, lambda script: run_command(
        "bash", "-eo", "pipefail", "-c", script, cwd=work_directory, env=environment
    )


def test_wheel_contains_every_source_file(wheel):
    wheel_paths = {
        name.replace("geoab_tasks/bundled/", "") for name in zipfile.ZipFile(wheel).namelist()
    }
    source_paths = {
        str(path.relative_to(REPOSITORY_ROOT)).removeprefix("plugins/")
        for directory in ("dags", "geoab_tasks", "plugins", "sql")
        for path in (REPOSITORY_ROOT / directory).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert source_paths <= wheel_paths


def test_tutorial_recovers_planted_lift(shell):
    work_directory, run_script = shell
    page = (REPOSITORY_ROOT / "docs" / "tutorial.md").read_text()
    *launch_scripts, readout_script = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)

    def write_orders(orders, name):
        orders[list(HEADERS)].rename(columns=HEADERS).to_csv(work_directory / name, index=False)

    towns = load_towns().nlargest(40, "population")
    locations = towns[["location_id", "name", "latitude", "longitude"]]
    locations.to_csv(
        work_directory / "towns.csv",
        index=False,
        header=["Town ID", "Name", "Latitude", "Longitude"],
    )
    orders = simulate_orders(towns, end=dt.date(2026, 11, 9), days=220, daily_orders=600)
    write_orders(orders[orders["ordered_at"] < "2026-10-05 00:00+03:00"], "orders.csv")
    run_script("".join(launch_scripts))

    test_location_ids = pd.read_csv(work_directory / "arms.csv", dtype=str).query("arm == 'test'")[
        "location_id"
    ]
    is_treated = orders["location_id"].isin(test_location_ids) & (
        orders["ordered_at"] >= "2026-10-12 00:00+03:00"
    )
    incremental_orders = orders[is_treated].sample(frac=PLANTED_LIFT, random_state=0)
    write_orders(
        pd.concat(
            [orders, incremental_orders.assign(order_id="ad" + incremental_orders["order_id"])]
        ),
        "later-orders.csv",
    )
    days = pd.DataFrame({"date": pd.date_range("2026-10-12", periods=28), "channel": "video"})
    days.merge(test_location_ids, how="cross").assign(cost=50).to_csv(
        work_directory / "spend.csv", index=False
    )
    assert "Report: " in run_script(readout_script)

    query = "select lift, is_final from geoab.current_experiment_results where metric = 'orders'"
    (result,) = pd.read_csv(io.StringIO(run_script(f'geoab sql "{query}"'))).itertuples()
    assert result.is_final
    assert result.lift == pytest.approx(PLANTED_LIFT, abs=0.08)
