import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import OutdatedRunError
from geoab_tasks.runs.artifacts import FrameArtifact, JsonArtifact
from geoab_tasks.runs.extraction import open_run
from tests.support import execute_sql, make_market, run_tasks


@dataclass(frozen=True)
class Period:
    start: dt.date
    location_ids: tuple[str, ...]


ROWS = FrameArtifact("rows", ("value",))
PERIOD = JsonArtifact("period", Period)


def start_run_with_values(store, values, market=None):
    def extract(run, sources):
        run.write_frame(ROWS, pd.DataFrame({"value": values}))

    return run_tasks(store, "geo", "2026-01-05", extract, market=market)


@pytest.mark.parametrize(
    ("row_count", "expected_part_lengths"), [(0, [0]), (450_000, [200_000, 200_000, 50_000])]
)
def test_reopened_run_has_staged_frame_and_settings(store, row_count, expected_part_lengths):
    values = np.arange(row_count)
    run = start_run_with_values(store, values, make_market(geo={"duration_days": 14}))
    reopened_run = open_run(store, run.extraction_id)
    assert reopened_run == run
    pd.testing.assert_frame_equal(reopened_run.read_frame(ROWS), pd.DataFrame({"value": values}))
    assert [len(part) for part in reopened_run.iterate_parts(ROWS)] == expected_part_lengths


def test_opening_unknown_extraction_names_its_id(store):
    with pytest.raises(OutdatedRunError, match="extraction_id=404"):
        open_run(store, 404)


def test_runs_of_one_date_have_separate_artifacts_and_content_hashes(store):
    runs = [start_run_with_values(store, [value]) for value in (1, 2, 1)]
    assert [run.read_frame(ROWS)["value"].item() for run in runs] == [1, 2, 1]
    hashes = [run.read_extraction().input_hash for run in runs]
    assert hashes[0] == hashes[2] != hashes[1]


def test_rewriting_frame_replaces_all_parts_and_keeps_extra_columns(store):
    run = start_run_with_values(store, np.arange(250_000))
    run.write_frame(ROWS, pd.DataFrame({"value": [7], "label": ["a"]}, index=[9]))
    assert run.read_frame(ROWS).to_dict() == {"value": {0: 7}, "label": {0: "a"}}
    assert list(run.read_frame(ROWS, ["label"])) == ["label"]


def test_frame_without_declared_column_is_rejected(store):
    run = start_run_with_values(store, [1])
    with pytest.raises(TypeError, match=r"'rows'.*\['value'\]"):
        run.write_frame(ROWS, pd.DataFrame({"other": [2]}))
    assert run.read_frame(ROWS)["value"].tolist() == [1]


def test_keyed_artifacts_are_stored_separately(store):
    run = start_run_with_values(store, [0])
    for shard in (1, 2):
        run.write_frame(ROWS.with_key(shard), pd.DataFrame({"value": [shard]}))
    artifacts = ROWS, ROWS.with_key(1), ROWS.with_key(2)
    assert [run.read_frame(artifact)["value"].item() for artifact in artifacts] == [0, 1, 2]


def test_json_artifact_is_written_and_read_as_declared_type(store):
    run, period = start_run_with_values(store, [1]), Period(dt.date(2026, 1, 2), ("007",))
    run.write_json(PERIOD, period)
    with pytest.raises(PydanticSerializationError, match="Period"):
        run.write_json(PERIOD, "2026-01-02")
    assert run.read_json(PERIOD) == period
    with pytest.raises(ValidationError):
        run.read_json(JsonArtifact(PERIOD.name, int))


def test_reading_expired_artifact_names_it(store):
    expired_run = start_run_with_values(store, [1])
    execute_sql(store, "update geoab.extractions set started_at = now() - interval '8 days'")
    start_run_with_values(store, [2])
    with pytest.raises(OutdatedRunError, match=r"'rows'.*`extract`"):
        expired_run.read_frame(ROWS)


def test_repeated_diagnostic_is_recorded_once(store):
    run = start_run_with_values(store, [1])
    for message in ("it's 5% late", "another", "it's 5% late"):
        run.add_diagnostic(Diagnostic("late", "warning", message))
    assert run.read_extraction().warnings == ["it's 5% late", "another"]
