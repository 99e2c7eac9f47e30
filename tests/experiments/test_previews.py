"""What a form offers and previews, and that its confirmation writes exactly that, once."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.errors import DataError
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.amendments import amend_experiment, parse_exclusion, preview_amendment
from geoab_tasks.experiments.designs import StoredDesign, propose_start, read_design
from geoab_tasks.experiments.launch import (
    LaunchRequest,
    is_registered,
    prepare_launch,
    register_launch,
)
from geoab_tasks.experiments.registry import ConflictError
from geoab_tasks.experiments.reporting.commands import list_resolutions
from geoab_tasks.geo.data.split import Exclusion
from geoab_tasks.geo.design.experiment import Amendment, Experiment
from geoab_tasks.geo.pipeline.launched import add_design_origins
from geoab_tasks.runs.publish import Partition
from geoab_tasks.runs.withdrawal import withdraw_runs
from tests.experiments.support import LOCATION_IDS, SPLIT, START, fill_store, get_test_date
from tests.geo.support import run_geo
from tests.support import execute_sql, make_market, run_tasks


@pytest.fixture
def shop(store):
    return fill_store(store, names={LOCATION_IDS[0]: 'Ås, "north"'})


def prepare_spring(store, arms=SPLIT, **options):
    request = LaunchRequest(name="spring", start=START, **options)
    return prepare_launch(request, arms, make_market(), today=START, store=store, warehouse=store)


def test_the_digest_follows_the_data_and_identifies_the_stored_launch(shop):
    first = prepare_spring(shop.store)
    assert shop.read_table("experiments").empty
    assert prepare_spring(shop.store).digest == first.digest
    execute_sql(shop.store, f"delete from source.daily_orders where date = '{get_test_date(-9)}'")
    second = prepare_spring(shop.store)
    assert second.digest != first.digest

    register_launch(shop.store, "fi", second, force=True, author="ada")
    amend_experiment(shop.store, "fi", "spring", Amendment("more", "ada", extend_days=7))
    assert is_registered(shop.store, "fi", "spring", second.digest)
    assert not is_registered(shop.store, "fi", "spring", first.digest)


def test_a_launch_is_refused_if_its_history_was_treated_since_its_preparation(shop):
    launch = prepare_spring(shop.store)
    shop.launch("earlier", start=get_test_date(-40))
    with pytest.raises(ConflictError, match="has just changed"):
        register_launch(shop.store, "fi", launch, force=True, author="ada")


def test_a_withdrawn_design_needs_force_until_a_later_run_or_plan_produces_it(shop):
    as_of = get_test_date(-7)

    def run_and_withdraw_geo():
        run_geo(shop.store, as_of, restarts=10, max_k=4, designs=1, start=START)
        design_id = shop.read_table("geo_splits", "rank = 1")["design_id"].item()
        assert read_stored(design_id).withdrawal_notice is None
        withdraw_runs(shop.store, "geo", make_market(), str(as_of), author="ada", reason="Bad feed")
        return design_id

    def read_stored(design_id):
        with shop.store.connect() as connection:
            return read_design(connection, "fi", design_id)

    design_id = run_and_withdraw_geo()
    assert read_stored(design_id).start == START
    with pytest.raises(DataError, match=r"ada withdrew: Bad feed\..*--force"):
        shop.launch(arms=design_id, force=False)
    assert run_and_withdraw_geo() == design_id
    assert "Bad feed" in prepare_spring(shop.store, design_id).experiment.forced_despite

    plan_run = run_tasks(shop.store, "plan", as_of, lambda run, sources: None)
    with shop.store.begin() as connection:
        add_design_origins(Partition(plan_run, connection), [design_id], get_test_date(7))
    stored = read_stored(design_id)
    assert (stored.withdrawal_notice, stored.start) == (None, get_test_date(7))


@pytest.mark.parametrize(
    ("designed_start", "today_offset", "period_days", "settings", "others", "expected_offset"),
    [
        (START, -5, 1, {}, [], 0),
        (START, 3, 1, {}, [], 3),
        (START, 3, 7, {}, [], 7),
        (START, 300, 1, {"latest_as_of": {"geo": get_test_date(-7)}}, [], 0),
        (START, -5, 1, {}, [Experiment("live", SPLIT, get_test_date(9), cooldown_days=3)], 40),
        (None, -9, 1, {}, [], -7),
        (None, -9, 1, {"geo": {"start": get_test_date(2)}}, [], 2),
    ],
)
def test_the_proposed_start_is_the_designed_one_or_the_next_possible(
    designed_start, today_offset, period_days, settings, others, expected_offset
):
    design = StoredDesign("id", SPLIT, "search", get_test_date(-7), designed_start, None)
    today, market = get_test_date(today_offset), make_market(**settings)
    start = propose_start(design, market, others, today=today, period_days=period_days)
    assert start == get_test_date(expected_offset)


def test_a_previewed_amendment_is_added_once_and_only_as_previewed(shop):
    shop.launch()
    extension = Amendment("more", "ada", extend_days=7)

    def confirm_amendment(amendment, number=1):
        return amend_experiment(shop.store, "fi", "spring", amendment, number=number)

    with ThreadPoolExecutor(4) as pool:
        ends = {experiment.end for experiment in pool.map(confirm_amendment, [extension] * 4)}
    assert ends == {get_test_date(34)}
    with pytest.raises(ConflictError, match="amended since"):
        confirm_amendment(replace(extension, author="bob"))

    shop.read_out(get_test_date(10))
    with pytest.raises(ConflictError, match="readout of spring has been published"):
        confirm_amendment(extension, number=2)
    with shop.store.connect() as connection:
        preview = preview_amendment(connection, "fi", "spring", extension, number=2)
    assert len(shop.read_table("experiment_amendments")) == 1
    assert confirm_amendment(preview.amendments[-1], number=2).end == get_test_date(41)


def test_only_possible_last_days_are_offered_and_a_repeated_stop_is_recorded_once(shop):
    experiment = shop.launch(author="ada").experiment

    def list_last_days(experiment):
        with shop.store.connect() as connection:
            return registry.list_possible_last_days(connection, "fi", experiment)

    assert list_last_days(experiment) == list(map(get_test_date, range(27)))
    assert list_last_days(replace(experiment, period_days=7)) == [*map(get_test_date, (6, 13, 20))]
    stop = {"last_day": get_test_date(9), "reason": "budget", "author": "bob"}
    for _ in range(2):
        stopped = registry.stop_experiment(shop.store, "fi", "spring", **stop)
    assert list_last_days(stopped) == []
    with pytest.raises(ConflictError, match="stopped already"):
        registry.stop_experiment(shop.store, "fi", "spring", **stop | {"author": "eve"})
    with shop.store.connect() as connection:
        events = registry.read_lifecycle_events(connection, "fi", "spring")
    assert [(event.kind, event.author, event.reason) for event in events] == [
        ("launch", "ada", None),
        ("stop", "bob", "budget"),
    ]


def test_a_resolution_has_the_options_of_its_amendment():
    start, end = dt.date(2026, 1, 5), dt.date(2026, 1, 6)
    dip = Diagnostic("test_location_dip", "blocking", "", ("us:ny", "a b"), start, end)
    exclusion, acceptance = list_resolutions(dip)
    assert list(map(parse_exclusion, exclusion.query["exclude"])) == [
        Exclusion("us:ny", start, end),
        Exclusion("a b", start, end),
    ]
    assert acceptance.query == {"exclude": [], "accept": ["test_location_dip"]}
    many_ids = tuple(map(str, range(900)))
    exclusion, _ = list_resolutions(replace(dip, location_ids=many_ids))
    assert exclusion.query == {"diagnostic": ["test_location_dip:2026-01-05:2026-01-06"]}
    assert len(exclusion.options["exclude"]) == 900
    (only_resolution,) = list_resolutions(replace(dip, code="control_break"))
    assert only_resolution.accepted_codes == ("control_break",)
