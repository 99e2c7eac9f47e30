import pandas as pd
import pytest

from geoab_tasks.runs.artifacts import FrameArtifact, JsonArtifact
from geoab_tasks.runs.task import declare_task
from tests.support import run_query, run_tasks

ORDERS = FrameArtifact("orders", ("orders",))
TOTAL = JsonArtifact("total", int)


@declare_task(writes=[ORDERS])
def extract(run, sources):
    run.write_frame(ORDERS, pd.DataFrame({"orders": [1, 2]}))


@declare_task(reads=[ORDERS], writes=[TOTAL])
def sum_orders(run, shard, *, factor):
    run.write_json(TOTAL.with_key(shard), factor * int(run.read_frame(ORDERS)["orders"].sum()))
    return run.read_json(TOTAL.with_key(shard))


@pytest.fixture
def run(store):
    return run_tasks(store, "geo", "2026-01-05", extract)


def test_task_receives_arguments_and_returns_result(run):
    assert sum_orders(run, 4, factor=10) == 30
    assert run.read_json(TOTAL.with_key(4)) == 30
    assert run.declaration is None


@pytest.mark.parametrize(
    ("access_artifact", "expected_pattern"),
    [
        (lambda run: run.read_frame(ORDERS), "'orders' in reads"),
        (lambda run: list(run.iterate_parts(ORDERS)), "'orders' in reads"),
        (lambda run: run.read_json(TOTAL), "'total' in reads"),
        (lambda run: run.write_frame(ORDERS, pd.DataFrame({"orders": [9]})), "'orders' in writes"),
        (lambda run: run.write_json(TOTAL, 9), "'total' in writes"),
    ],
)
def test_undeclared_access_raises_and_changes_nothing(run, access_artifact, expected_pattern):
    @declare_task()
    def publish(run):
        access_artifact(run)

    with pytest.raises(LookupError, match=f"publish .*{expected_pattern}"):
        publish(run)
    assert run_query(run.store, "select name from geoab.staging")["name"].tolist() == ["orders"]
    assert run.read_frame(ORDERS)["orders"].tolist() == [1, 2]
