"""Withheld verdicts and the amendments that resolve them, on a real results store."""

import shlex
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm
from sqlalchemy.exc import IntegrityError

from geoab_tasks.errors import DataError, NothingToDoError
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.amendments import amend_experiment, parse_exclusion
from geoab_tasks.experiments.analysis.sequential import decide_verdict
from geoab_tasks.experiments.exports.calibration.summary import export_calibration
from geoab_tasks.experiments.pipeline import revisions
from geoab_tasks.geo import Exclusion
from geoab_tasks.geo.design.experiment import Amendment, Experiment
from tests.experiments.support import MARKET, SPLIT, START, fill_store, get_test_date
from tests.support import execute_sql

LARGEST_IDS = list(MARKET.orders[list(SPLIT.test_locations)].sum().nlargest(2).index)
LIFT = 0.2


@pytest.fixture
def shop(store):
    shop = fill_store(store, lift=LIFT, names={LARGEST_IDS[0]: "<b>Turku</b>"})
    shop.launch()
    return shop


def amend(shop, reason="stock-out", **changes):
    return amend_experiment(shop.store, "fi", "spring", Amendment(reason, "analyst", **changes))


def simulate_stock_out(shop, first, last):
    execute_sql(
        shop.store,
        "update source.daily_orders set orders = orders * 0.2, revenue = revenue * 0.2 "
        f"where date between '{get_test_date(first)}' and '{get_test_date(last)}' "
        f"and location_id = '{LARGEST_IDS[0]}'",
    )


def read_report(shop, run):
    return shop.read_table("reports", f"extraction_id = {run.extraction_id}").iloc[0]


def test_the_command_that_a_withheld_verdict_prints_resolves_it(shop, tmp_path):
    simulate_stock_out(shop, 8, 14)
    report = read_report(shop, shop.read_out(get_test_date(28), report=True))
    withheld = shop.read_current().iloc[0]
    assert set(shop.read_table("current_experiment_results")["verdict"]) == {"withheld"}
    assert "%" not in report["summary"].splitlines()[0]
    assert "&lt;b&gt;Turku" in report["html"]
    assert "<b>Turku" not in report["html"]
    with pytest.raises(DataError, match="withheld"):
        export_calibration(shop.store, "fi", tmp_path / "calibration.csv")
    blocking = shop.read_table("current_diagnostics", "severity = 'blocking'").iloc[0]
    assert (blocking["experiment"], blocking["code"]) == ("spring", "test_location_dip")
    assert blocking["message"].startswith(
        f"<b>Turku</b>; {get_test_date(8)} to {get_test_date(14)}"
    )

    (command,) = (line for line in report["summary"].splitlines() if "--exclude" in line)
    amend(shop, "<i>stock-out", exclusions=(parse_exclusion(shlex.split(command)[-1]),))
    report = read_report(shop, shop.read_out(get_test_date(28), report=True))
    amended = shop.read_current().iloc[0]
    assert (amended["verdict"], amended["planned_verdict"]) == ("positive", "withheld")
    assert amended["lift_low"] < LIFT < amended["lift_high"]
    assert amended["planned_lift"] == pytest.approx(withheld["lift"])
    assert "after a look" in report["summary"]
    assert "&lt;i&gt;stock-out" in report["html"]
    assert shop.read_table("current_diagnostics", "severity = 'blocking'").empty
    assert "1 experiment" in export_calibration(shop.store, "fi", tmp_path / "mmm.csv").text


def test_accepting_a_diagnostic_changes_no_figure_and_covers_no_later_incident(shop):
    simulate_stock_out(shop, 5, 8)
    shop.read_out(get_test_date(14))
    withheld = shop.read_current().iloc[0]
    amend(shop, accepted_codes=("test_location_dip",))
    shop.read_out(get_test_date(14))
    accepted = shop.read_current().iloc[0]
    assert (withheld["verdict"], accepted["lift"]) == ("withheld", withheld["lift"])
    assert accepted["verdict"] != "withheld"

    simulate_stock_out(shop, 18, 25)
    shop.read_out(get_test_date(28))
    assert shop.read_current()["verdict"].item() == "withheld"


def test_an_extension_moves_the_end_and_reopens_a_settled_experiment(shop, tmp_path):
    settings = {"readout": {"revise_days": 1}}
    shop.read_out(get_test_date(28), **settings)
    shop.read_out(get_test_date(29), **settings)
    with pytest.raises(NothingToDoError):
        shop.read_out(get_test_date(31), **settings)
    experiment = amend(shop, extend_days=7)
    assert (experiment.end, experiment.amendments[0].seen_through) == (
        get_test_date(34),
        get_test_date(27),
    )

    shop.read_out(get_test_date(31), **settings)
    assert not shop.read_current()["is_final"].item()
    shop.read_out(get_test_date(35), report=True, **settings)
    assert shop.read_current()["is_final"].item()
    path = export_calibration(shop.store, "fi", tmp_path / "calibration.csv").paths[0]
    assert f",{START},{get_test_date(34)},{get_test_date(34)}," in path.read_text()


def test_a_readout_of_an_older_method_gets_a_revision_past_revise_days(shop, monkeypatch):
    settings = {"readout": {"revise_days": 1}}
    with monkeypatch.context() as patch:
        patch.setattr(revisions, "ANALYSIS_VERSION", 1)
        shop.read_out(get_test_date(28), **settings)
        shop.read_out(get_test_date(29), **settings)
    shop.read_out(get_test_date(60), **settings)
    assert shop.read_current()["revision"].item() == 2
    with pytest.raises(NothingToDoError):
        shop.read_out(get_test_date(61), **settings)


def test_amendments_are_validated_and_append_only(shop):
    shop.launch("summer", start=get_test_date(30))
    every_control = tuple(
        Exclusion(key, get_test_date(0), get_test_date(27)) for key in SPLIT.control_locations
    )
    for changes, value in (
        ({"reason": " ", "extend_days": 1}, "--reason"),
        ({}, "--extend-days"),
        ({"extend_days": -3}, "-3"),
        ({"extend_days": 7}, "summer"),
        ({"accepted_codes": ("test_arm_drip",)}, "test_arm_dip"),
        ({"exclusions": (Exclusion("nowhere", get_test_date(0), get_test_date(1)),)}, "nowhere"),
        (
            {"exclusions": (Exclusion("*", get_test_date(5), get_test_date(1)),)},
            str(get_test_date(5)),
        ),
        (
            {"exclusions": (Exclusion("*", get_test_date(40), get_test_date(41)),)},
            str(get_test_date(40)),
        ),
        ({"exclusions": every_control}, "both arms"),
    ):
        with pytest.raises(DataError, match=value):
            amend(shop, **changes)
    assert shop.read_table("experiment_amendments").empty

    assert amend(shop, extend_days=2).amendments[0].seen_through is None
    for statement in "update geoab.{} set extend_days = 0", "delete from geoab.{}":
        with pytest.raises(IntegrityError, match="write-once"):
            execute_sql(shop.store, statement.format("experiment_amendments"))
    assert registry.stop_experiment(
        shop.store, "fi", "spring", last_day=get_test_date(28)
    ).end == get_test_date(28)


def test_an_exclusion_is_parsed_from_the_right():
    assert parse_exclusion(f"us:ny:{get_test_date(0)}:{get_test_date(2)}") == Exclusion(
        "us:ny", get_test_date(0), get_test_date(2)
    )
    with pytest.raises(DataError, match="LOCATION_ID:FROM:TO"):
        parse_exclusion("turku:2026-01-05")


def measure_false_positive_rate(choose_extension):
    """On null random walks, of which the analyst sees 28 days before choosing."""
    walks = np.random.default_rng(0).normal(size=(6000, 56)).cumsum(axis=1)
    z_scores = walks / np.sqrt(np.arange(1, 57))
    alarm_count = 0
    for z_score, p_values in zip(z_scores, 2 * norm.sf(np.abs(z_scores)), strict=True):
        experiment = Experiment("spring", SPLIT, START)
        experiment = replace(experiment, amendments=choose_extension(p_values[27]))

        def get_lift(date, z_score=z_score, p_values=p_values):
            index = (date - START).days
            return SimpleNamespace(relative=z_score[index], p_value=p_values[index])

        alarm_count += decide_verdict(experiment, experiment.end, get_lift)[0] != "inconclusive"
    return alarm_count / len(walks)


def test_extending_only_inconclusive_tests_adds_no_false_positives():
    before_look = Amendment("longer", "analyst", extend_days=28)
    after_look = replace(before_look, seen_through=get_test_date(27))
    unextended = measure_false_positive_rate(lambda p_value: ())
    assert unextended == pytest.approx(0.1, abs=0.01)
    assert measure_false_positive_rate(lambda p_value: (before_look,)) == pytest.approx(
        0.1, abs=0.01
    )
    assert (
        measure_false_positive_rate(lambda p_value: (after_look,) * int(p_value >= 0.1))
        < unextended + 0.002
    )
