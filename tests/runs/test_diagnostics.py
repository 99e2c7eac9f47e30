import datetime as dt

import pandas as pd
import pytest

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.experiments.exports.tables import export_table
from geoab_tasks.runs.publish import open_partition
from geoab_tasks.warehouse.statements import load_sql
from tests.runs.support import publish_empty_run, start_valid_run
from tests.support import execute_sql, run_query

GAP = Diagnostic(
    "gap", "blocking", "No rows.", ("a", "b"), dt.date(2026, 1, 2), dt.date(2026, 1, 3)
)
NOTE = Diagnostic("note", "info", "Corrected.")


def test_diagnostics_are_published_once_and_atomically_with_run(store):
    run = start_valid_run(store, "2026-01-05")
    for _ in range(2):
        run.add_diagnostic(GAP, location_names={"a": "Oulu's"})
    with pytest.raises(ZeroDivisionError), open_partition(run):
        raise ZeroDivisionError
    assert run_query(store, "table geoab.diagnostics").empty
    publish_empty_run(run)
    publish_empty_run(run)
    with store.connect() as connection:
        row = connection.exec_driver_sql("table geoab.current_diagnostics").one()
    assert (row.code, row.severity, row.location_ids) == ("gap", "blocking", ["a", "b"])
    assert (row.start_date, row.end_date) == (GAP.start, GAP.end)
    assert row.message == "Oulu's, b; 2026-01-02 to 2026-01-03: No rows."
    assert run.read_extraction().warnings == [row.message]

    publish_empty_run(start_valid_run(store, "2026-01-05"))
    assert run_query(store, "table geoab.diagnostics").empty


def test_finished_experiment_diagnostics_stay_current(store):
    run = start_valid_run(store, "2026-01-05")
    run.add_diagnostic(GAP, experiment="spring")
    run.add_diagnostic(NOTE)
    publish_empty_run(run)
    assert run.read_extraction().warnings == ["Corrected."]
    execute_sql(
        store,
        "set session_replication_role = replica;"
        "insert into geoab.experiment_readouts (market, as_of, experiment, revision) "
        "values ('fi', '2026-01-05', 'spring', 1); reset session_replication_role",
    )
    publish_empty_run(start_valid_run(store, "2026-01-06"))
    assert run_query(store, "table geoab.current_diagnostics")["code"].tolist() == ["gap"]
    with store.connect() as connection:
        parameters = {"pipeline": "readout", "market": "fi"}
        rows = connection.execute(load_sql("overview/diagnostics"), parameters).all()
    assert [(row.experiment, row.severity) for row in rows] == [("spring", "blocking")]


def test_diagnostics_can_be_exported(store, tmp_path):
    run = start_valid_run(store, "2026-01-05")
    run.add_diagnostic(GAP)
    publish_empty_run(run)
    export_table(store, "fi", "current_diagnostics", tmp_path / "rows.parquet", as_of=None)
    rows = pd.read_parquet(tmp_path / "rows.parquet")
    assert rows[["code", "location_ids"]].to_numpy().tolist() == [["gap", "{a,b}"]]
