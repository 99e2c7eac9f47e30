"""What an experiment's page reads back from the published tables, and a run's report."""

import re
from dataclasses import replace

import pytest

from geoab_tasks.experiments import registry
from geoab_tasks.experiments.amendments import amend_experiment
from geoab_tasks.experiments.reporting.listing import list_experiments
from geoab_tasks.experiments.reporting.report import PlanSection
from geoab_tasks.geo import Split
from geoab_tasks.geo.design.experiment import Amendment, Experiment
from geoab_tasks.runs.withdrawal import withdraw_runs
from tests.experiments.support import LOCATION_IDS, SPLIT, START, fill_store, get_test_date
from tests.experiments.test_rollouts import write_arms
from tests.support import execute_sql, insert_rows, make_market

SETTINGS = {"readout": {"currency": "€", "margin": 0.4}}


@pytest.fixture
def shop(store):
    return fill_store(store, lift=0.2)


def list_history(page):
    return [(event.title, event.reason) for event in reversed(page.history)]


def test_the_page_matches_the_report_and_follows_a_new_margin(shop):
    spend = [
        {"date": get_test_date(day), "location_id": location_id, "channel": "tv", "cost": 100.0}
        for day in range(28)
        for location_id in SPLIT.test_locations
    ]
    insert_rows(shop.store, "spend", spend)
    execute_sql(shop.store, f"delete from source.daily_orders where date = '{get_test_date(9)}'")
    cells = replace(SPLIT, cells=(SPLIT.test_locations[:4], SPLIT.test_locations[4:]))
    shop.launch(arms=cells, channel="tv", cooldown_days=7)
    shop.read_out(get_test_date(35), report=True, **SETTINGS)
    summary, html = shop.read_report()

    section = shop.read_page(**SETTINGS).section
    assert section.readout.diagnostics
    assert section.summary.text == summary
    assert (section.summary.tone, len(section.cells)) == ("good", 2)
    assert section.charts["observed_with_lead_in"] in html
    assert html.count('class="warnings"') == 1

    low_margin = {"readout": {"margin": 0.01}}
    assert shop.read_page(**low_margin).section.summary.tone == "bad"
    with shop.store.connect() as connection:
        (row,) = list_experiments(connection, make_market(**low_margin), START)
    assert (row.tone, row.break_even, row.lift) == (
        "bad",
        "below break-even",
        section.readout.main.lift,
    )


def test_later_run_for_an_earlier_date_is_named_only_if_it_disagrees_on_the_same_days(shop):
    shop.launch()
    for day in 30, 14, 29:
        shop.read_out(get_test_date(day))
    assert shop.read_page().conflict is None
    execute_sql(
        shop.store, f"update source.daily_orders set orders = orders + 1 where date >= '{START}'"
    )
    shop.read_out(get_test_date(28))
    assert shop.read_page().conflict.as_of == get_test_date(28)
    shop.read_out(get_test_date(30))
    assert shop.read_page().conflict is None


def test_only_the_current_readout_keeps_its_charts(shop):
    shop.launch()
    for day in 10, 14, 12:  # the last is a backfill
        shop.read_out(get_test_date(day), report=True)
    page = shop.read_page()
    assert list(shop.read_table("experiment_charts")["revision"]) == [page.published.revision]
    assert page.published.as_of == get_test_date(14)
    assert "map" in page.section.charts


def test_days_left_count_today(shop):
    shop.launch(cooldown_days=7)
    rows = [shop.read_page(today=get_test_date(day)).row for day in (-2, 0, 27, 28, 34, 35)]
    assert [(row.state, row.remaining) for row in rows] == [
        ("Planned", "starts in 2 days"),
        ("Running", "28 days left"),
        ("Running", "1 day left"),
        ("Cooldown", "7 days left"),
        ("Cooldown", "1 day left"),
        ("Ended", ""),
    ]


def test_a_readout_keeps_its_own_plan_until_a_run_applies_an_amendment_or_a_stop(shop):
    shop.launch()
    for day in 3, 4, 5:
        shop.read_out(get_test_date(day))
    before = shop.read_page()
    assert not before.row.is_outdated
    assert [event.title for event in before.history if event.is_routine] == ["Revision 2"]
    assert not before.has_unread_days(get_test_date(6))
    assert before.has_unread_days(get_test_date(7))

    amend_experiment(shop.store, "fi", "spring", Amendment("slow start", "anna", extend_days=7))
    page = shop.read_page()
    assert page.row.is_outdated
    assert page.section.summary.text == before.section.summary.text
    shop.read_out(get_test_date(5))
    page = shop.read_page()
    assert not page.row.is_outdated
    assert page.section.summary.status_label == "interim, day 5 of 35"

    registry.stop_experiment(shop.store, "fi", "spring", last_day=get_test_date(4), reason="cut")
    page = shop.read_page()
    assert (page.row.is_outdated, page.section.readout.is_final) == (True, False)
    shop.read_out(get_test_date(5))
    page = shop.read_page()
    assert (page.row.is_outdated, page.section.readout.is_final) == (False, True)
    assert list_history(page)[-4:] == [
        ("Amendment 1", "slow start"),
        ("Revision 4", "Applies amendment 1"),
        ("Stopped", "cut"),
        ("Revision 5", "Applies the stop"),
    ]


def test_a_withdrawn_readout_falls_back_to_the_earlier_one(shop):
    shop.launch()
    for day in 14, 28:
        shop.read_out(get_test_date(day))

    def withdraw_readout(day):
        as_of = str(get_test_date(day))
        withdraw_runs(shop.store, "readout", make_market(), as_of, author="bo", reason="bad feed")
        return shop.read_page()

    page = withdraw_readout(28)
    assert (page.published.as_of, page.withdrawal.as_of) == (get_test_date(14), get_test_date(28))
    assert page.section.readout.main.lift == shop.read_current()["lift"].item()
    assert (page.history[0].title, page.history[0].author) == ("Readout withdrawn", "bo")
    assert withdraw_readout(14).section is None

    shop.read_out(get_test_date(28))
    page = shop.read_page()
    assert (page.withdrawal, page.published.as_of) == (None, get_test_date(28))
    assert list_history(page).count(("Readout withdrawn", "bad feed")) == 2


def test_a_report_of_several_lists_them_and_a_failure_is_on_its_own_page(shop):
    for index, name in enumerate(["a", "b", "early"]):
        ids = LOCATION_IDS[6 * index : 6 * index + 6]
        arms = Split.from_locations(test=ids[::3], control=ids[1::3] + ids[2::3])
        shop.launch(name, arms, start=get_test_date(-175) if name == "early" else START)
    shop.read_out(get_test_date(28), report=True)
    _, html = shop.read_report()
    links = re.findall(r'href="#(experiment-\d)"', html)
    assert links == re.findall(r'<article class="experiment" id="([^"]+)"', html)
    assert len(links) == 2
    assert html.index('id="contents"') < html.index("<article")
    assert shop.read_page("early").failure.startswith("early cannot be read out.")
    assert shop.read_page("a").failure is None


def test_each_wave_has_its_own_lift(store, tmp_path):
    shop = fill_store(store)
    experiment = shop.launch("waves", write_arms(tmp_path), start=None).experiment
    lifts = [0.4, 0.2, 0.0]
    for lift, (start, wave) in zip(lifts, experiment.waves.items(), strict=True):
        execute_sql(
            store,
            f"update source.daily_orders set orders = orders * {1 + lift} "
            f"where location_id = any(array{list(wave)}) and date >= '{start}'",
        )
    shop.read_out(get_test_date(28))
    section = shop.read_page("waves").section
    assert section.waves["lift"].tolist() == pytest.approx(lifts, abs=0.08)
    assert section.waves["incremental"].sum() == pytest.approx(section.readout.main.incremental)


def test_estimator_weights_are_sorted_and_omit_zeros():
    weights = {"weighted": 0.3, "tbr": 0.002, "synthetic_did": 0.698}
    experiment = Experiment("spring", replace(SPLIT, estimator_weights=weights), START)
    plan = PlanSection(experiment, locations=None, currency="")
    assert [name for name, _ in plan.estimator_weights] == ["synthetic_did", "weighted"]
