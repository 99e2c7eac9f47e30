"""A home of geoab 0.1.0 keeps all its rows after migration, and every pipeline runs on it."""

import datetime as dt
import shutil

import pandas as pd
import pytest

from geoab_tasks.experiments.registry import read_experiment
from geoab_tasks.experiments.reporting.page import read_experiment_page
from geoab_tasks.loading import load
from geoab_tasks.orchestration.standalone.home import open_home
from geoab_tasks.reports.page import get_template_environment
from geoab_tasks.segments import Model
from geoab_tasks.site.serving.policy_reader import read_serving_policy
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.statements import render_sql
from tests.commands import ForkedCommand
from tests.services import copy_live_directory
from tests.support import run_query
from tests.upgrade.support import FIXTURE_DIRECTORY, fill_released_store, list_columns, read_rows

AS_OF = "2026-11-16"


class ReleasedHome:
    def __init__(self, home):
        self.geoab = ForkedCommand(home.directory)
        self.config, self.server = home.config, home.server
        self.store = create_postgres_engine(get_embedded_url(home.server, "geoab"))
        fill_released_store(self.store)
        self._columns = list_columns(self.store)
        self._columns["geoab.erased_users"].remove("user_hash")  # The migration rehashes it.
        self.released_rows = read_rows(self.store, self._columns)

    def count_lost_rows(self):
        """Count, by table, the released rows that are missing or differ in a released column."""
        rows = read_rows(self.store, self._columns)
        lost_counts = {
            table: (released_rows - rows[table]).total()
            for table, released_rows in self.released_rows.items()
        }
        return {table: row_count for table, row_count in lost_counts.items() if row_count}

    def run_pipeline(self, pipeline, market="fi"):
        output = self.geoab("run", pipeline, "--market", market, "--as-of", AS_OF)
        assert "Report: " in output
        assert self.count_lost_rows() == {}
        inputs_query = (
            "select inputs from geoab.runs "
            "where (pipeline, market, as_of) = (:pipeline, :market, :as_of)"
        )
        ledger = run_query(self.store, inputs_query, pipeline=pipeline, market=market, as_of=AS_OF)
        return ledger["inputs"].item()


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    directory = tmp_path_factory.mktemp("home")
    shutil.copy(FIXTURE_DIRECTORY / "geoab.toml", directory)
    with open_home(directory) as home:
        released = ReleasedHome(home)
        released.geoab("check")
        yield released


def test_migration_keeps_every_row(upgraded):
    tables = ["geo_designs", "experiment_members", "segment_references", "site_checkpoints"]
    assert all(upgraded.released_rows[f"geoab.{table}"] for table in tables)
    assert upgraded.count_lost_rows() == {}


def test_released_designs_have_the_figures_and_locations_of_their_page(upgraded):
    ids = list(run_query(upgraded.store, "select design_id from geoab.geo_designs")["design_id"])
    query = render_sql("plans/assessments", selection="designs")
    figures = run_query(upgraded.store, query, market="fi", keys=ids)
    assert set(figures.query("kind == 'stored'")["design_id"]) == set(ids)
    assert figures[["metric", "alternative", "duration_days", "mde"]].notna().all(axis=None)
    query = render_sql("plans/design_locations")
    locations = run_query(upgraded.store, query, market="fi", design_ids=ids)
    assert set(locations["design_id"]) == set(ids)
    assert locations["daily_orders"].notna().all()


def test_released_designs_are_linked_to_their_runs(upgraded):
    origins = (
        "select market, design_id, as_of from geoab.geo_design_origins "
        "join geoab.runs using (market, extraction_id)"
    )
    splits = "select market, design_id, as_of from geoab.geo_splits"
    linked, published = (
        set(run_query(upgraded.store, query).itertuples(index=False)) for query in (origins, splits)
    )
    assert published
    assert linked == published


def test_erased_users_stay_erased_in_any_spelling(upgraded):
    user_ids = ["17850", "17850.0", "13047", "13047.0", "u7", "u8"]
    bookings = pd.DataFrame(
        {"user_id": user_ids, "booking_id": [f"new {user_id}" for user_id in user_ids]}
    )
    bookings = bookings.assign(booked_at="2026-11-15 12:00", amount=5.0)
    for market in ("fi", "se"):
        load(upgraded.store, upgraded.config.get_market(market), "bookings", bookings)
    stored = run_query(
        upgraded.store, "select market, user_id from source.bookings where booking_id ~ '^new'"
    )
    assert sorted(stored.itertuples(index=False)) == [("fi", "u8"), ("se", "u7"), ("se", "u8")]


def test_segments_use_pinned_model(upgraded):
    assert '"as_of": "2026-10-26"' in upgraded.run_pipeline("segments")
    models = run_query(upgraded.store, "select model from geoab.segment_references")["model"]
    assert [len(Model.from_json(model).segments) for model in models] == [6, 6]


def test_released_readouts_have_a_whole_page(upgraded):
    market = upgraded.config.get_market("fi")
    with upgraded.store.connect() as connection:
        experiment = read_experiment(connection, "fi", "summer")
        page = read_experiment_page(connection, market, experiment, dt.date(2026, 11, 16))
    section = page.section
    assert section.summary.headline == "The video campaign lowered orders by 15.6%"
    assert "Return (iROAS)" in [figure.label for figure in section.key_figures]
    assert any("broke away" in caveat for caveat in page.caveats)
    assert {"observed", "cumulative", "segments"} <= section.charts.keys()
    assert [event.title for event in page.history] == ["Revision 1", "Launched"]
    parts = get_template_environment("geoab_tasks.experiments.reporting")
    module = parts.get_template("experiment.html").module
    assert "Customer segments" in module.details(section)
    assert "Weighted control" in module.frozen_plan(page.plan)


def test_readout_covers_both_experiments(upgraded):
    upgraded.run_pipeline("readout")
    results = run_query(upgraded.store, "select * from geoab.current_experiment_results")
    is_final = dict(zip(results["experiment"], results["is_final"], strict=True))
    assert is_final == {"summer": True, "autumn": False}


def test_geo_designs_a_new_split(upgraded):
    upgraded.run_pipeline("geo")
    splits = run_query(upgraded.store, "select distinct as_of from geoab.current_geo_splits")
    assert splits["as_of"].tolist() == [pd.Timestamp(AS_OF)]


def test_stored_design_can_be_launched(upgraded):
    design_query = "select design_id from geoab.geo_splits where as_of = '2026-10-26' and rank = 1"
    design_id = run_query(upgraded.store, design_query)["design_id"].item()
    options = ("--design", design_id, "--start", "2026-12-14", "--force")
    assert "Launched winter" in upgraded.geoab(
        "experiment", "launch", "winter", "--market", "fi", *options
    )


def test_site_resumes_from_checkpoint(upgraded):
    with upgraded.store.connect() as connection:
        serving_policy = read_serving_policy(connection, upgraded.config.get_market("fi"))
    assert serving_policy.policy_as_of == pd.Timestamp("2026-11-15", tz="Europe/Helsinki")
    assert '"site_checkpoint": "2026-11-14 22:00' in upgraded.run_pipeline("site")
    visits_query = "select visits from geoab.site_results where market = 'fi' order by as_of"
    *_, before, after = run_query(upgraded.store, visits_query)["visits"]
    assert after - before == pytest.approx(400, abs=40)  # one more day


def test_copied_home_uses_its_own_airflow_log_directory(upgraded, tmp_path):
    """airflow.cfg, including the one that the release wrote, contains absolute paths."""
    command = ("airflow", "config", "get-value", "logging", "base_log_folder")
    assert str(upgraded.geoab.home) in upgraded.geoab(*command)
    copy = ForkedCommand(tmp_path / "copy")
    copy_live_directory(upgraded.server, upgraded.geoab.home, copy.home)
    assert str(copy.home / ".geoab/airflow/logs") in copy(*command)
