import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest

from geoab_tasks import site
from geoab_tasks.loading import load
from geoab_tasks.site.bandit.layout import ORIGINAL, Slot
from geoab_tasks.site.pipeline.artifacts import VISITS
from geoab_tasks.site.serving.policy_reader import read_serving_policy
from geoab_tasks.site.storage.checkpoints import read_checkpoint
from tests.site.support import (
    NOON,
    define_layout,
    make_headline_slot,
    make_visit,
    make_visits,
    read_diagnostics,
    read_model_totals,
    read_result_totals,
    record_visits,
    run_site,
    shift_noon,
)
from tests.support import execute_sql, make_market, run_query

RATES = {ORIGINAL: 0.07, "Hello": 0.04, "Welcome": 0.11}
REAL_FEATURES = [
    {"device": "mobile", "referrer": "social"},
    {"device": "desktop", "referrer": "search"},
]
BOT_FEATURES = {"device": "desktop", "referrer": "spam.example"}


@pytest.fixture
def site_store(store):
    define_layout(store, make_headline_slot("Hello", "Welcome"))
    return store


def simulate_visits(start, end, count, *, rates=RATES, features=None, delay=0, amounts=None):
    """Return `count` visits between two offsets from noon, in minutes, with a tenth held out."""
    rng, visits = np.random.default_rng([abs(start), count]), []
    for index, offset in enumerate(np.linspace(start, end, count, endpoint=False)):
        is_holdout = rng.random() < 0.1
        headline = ORIGINAL if is_holdout else list(RATES)[rng.integers(3)]
        converted = rng.random() < rates[headline]
        visit = make_visit(
            f"{start}-{count}-{index}",
            shift_noon(offset),
            converted_at=shift_noon(offset + delay) if converted else None,
            headline=headline,
            is_holdout=is_holdout,
            features=features or REAL_FEATURES[index % 2],
        )
        visits.append(visit | {"amount": amounts[headline] if converted and amounts else None})
    return visits


def simulate_bots(start, end, count=1_500, **options):
    rates = dict.fromkeys(RATES, 1)
    return simulate_visits(start, end, count, rates=rates, features=BOT_FEATURES, **options)


def count_visits(visits):
    return len(visits), sum(visit["converted_at"] is not None for visit in visits)


def read_served_shares(store):
    with store.connect() as connection:
        policy = read_serving_policy(connection, make_market()).policy.to_frame()
    shares = policy.groupby(policy["page"].map(lambda page: page["headline"]))["probability"].sum()
    return shares / shares.sum()


def read_optimizer(store):
    with store.connect() as connection:
        return read_checkpoint(connection, "fi").load_optimizer()


def read_exclusions(store):
    query = "select reason, visits, conversions from geoab.current_site_exclusions order by episode"
    return run_query(store, query).values.tolist()


def read_result(store):
    return run_query(store, "select * from geoab.current_site_results").iloc[0]


def test_bot_burst_changes_neither_the_policy_nor_the_lift_and_is_reported(create_store):
    real_visits, outcomes = simulate_visits(-48 * 60, 0, 24_000), []
    for bots in [], simulate_bots(-130, -70):
        store = create_store()
        define_layout(store, make_headline_slot("Hello", "Welcome"))
        record_visits(store, real_visits + bots)
        for offset in -45, -30, 60:  # The burst spans three runs and two clock hours.
            run = run_site(store, shift_noon(offset), report=bool(bots) and offset == 60)
        rate = read_served_shares(store).mul(pd.Series(RATES)).sum()
        outcomes.append((rate, *read_result(store)[["visits", "conversions", "lift_low"]]))
    assert outcomes[1] == pytest.approx(outcomes[0], rel=0.001)
    assert read_exclusions(store) == [["burst", 1_500, 1_500]]
    message = read_diagnostics(run)["suspect_traffic_excluded"]
    assert "1,500 visits with 1,500 conversions" in message
    assert "referrer: spam.example" in message
    assert "spam.example" in run_query(store, "select html from geoab.reports")["html"][0]


@pytest.mark.parametrize("bot_count", [100, 1_500])
def test_late_conversions_of_bots_are_excluded(site_store, bot_count):
    real_visits = simulate_visits(-600, -60, 3_000)
    record_visits(site_store, real_visits + simulate_bots(-120, -90, bot_count, delay=300))
    run_site(site_store, NOON)
    run = run_site(site_store, shift_noon(300))
    assert read_result_totals(site_store)[1] == count_visits(real_visits)[1]
    assert read_diagnostics(run).keys() & {"suspect_traffic_excluded", "conversions_keep_coming"}


def test_retraining_excludes_the_same_visits(site_store):
    record_visits(site_store, simulate_visits(-600, -60, 3_000) + simulate_bots(-120, -90))
    run_site(site_store, NOON)
    totals = read_model_totals(site_store), read_result_totals(site_store)
    for offset in 15, 30, 45:
        run_site(site_store, shift_noon(offset), seed=1, max_visits=2_000)
        assert read_result_totals(site_store) == totals[1]
    assert read_model_totals(site_store) == totals[0]


def test_broken_tag_pauses_learning_until_conversions_resume(site_store):
    before, after = simulate_visits(-600, -60, 3_000), simulate_visits(120, 240, 700)
    outage = simulate_visits(-60, 120, 1_500, rates=dict.fromkeys(RATES, 0))
    record_visits(site_store, before + outage + after)
    run_site(site_store, NOON)
    totals = read_model_totals(site_store)
    run = run_site(site_store, shift_noon(180))
    assert read_model_totals(site_store) == totals
    assert "paused" in read_diagnostics(run)["conversions_keep_coming"]
    run_site(site_store, shift_noon(300))
    assert read_result_totals(site_store)[:2] == count_visits(before + after)
    assert read_exclusions(site_store) == [["no_conversions", 1_500, 0]]


def test_bots_in_past_logs_are_excluded(store):
    visits = pd.DataFrame(simulate_visits(-900, -60, 3_000) + simulate_bots(-120, -90))
    logs = pd.DataFrame(map(json.loads, visits["features"])).assign(
        visit_id=visits["user_id"],
        visited_at=visits["visited_at"],
        variant=visits["variant_id"],
        converted=visits["converted_at"].notna(),
    )
    load(store, make_market(), "visits", logs)
    assert "suspect_traffic_excluded" in read_diagnostics(run_site(store, NOON))
    assert read_model_totals(store)[0] == 3_000


def test_backlog_above_max_visits_is_continued_by_the_next_runs(site_store):
    visits = simulate_visits(-300, -60, 250, delay=200)
    visits = [visit | {"is_holdout": False} for visit in visits]
    record_visits(site_store, visits)
    for offset, expected in (0, 100), (15, 200), (300, 250):
        run = run_site(site_store, shift_noon(offset), max_visits=100)
        assert read_model_totals(site_store)[0] == read_result_totals(site_store)[0] == expected
        assert read_result_totals(site_store)[2] == 250 - expected
        assert ("visits_fit_in_one_run" in read_diagnostics(run)) == (expected < 250)
    assert read_model_totals(site_store) == count_visits(visits)


def test_exactly_max_visits_is_no_backlog(site_store):
    record_visits(site_store, simulate_visits(-300, -60, 100))
    run = run_site(site_store, NOON, max_visits=100)
    assert "visits_fit_in_one_run" not in read_diagnostics(run)


@pytest.mark.parametrize("has_traffic_state", [True, False])
def test_lift_interval_allows_for_returning_visitors(site_store, has_traffic_state):
    """Each of 600 visitors comes in nine weeks, and either always converts or never does."""
    visits = [
        make_visit(
            f"v{index}",
            time := NOON - dt.timedelta(days=7 * week + 1, minutes=index),
            converted_at=time if index % 7 < 2 else None,
            is_holdout=index % 10 == 0,
        )
        for week in range(9)
        for index in range(600)
    ]
    record_visits(site_store, visits)
    run_site(site_store, NOON)
    if not has_traffic_state:  # as stored by an earlier release
        execute_sql(site_store, "update geoab.site_checkpoints set traffic = null")
    run_site(site_store, shift_noon(15))
    result = read_result(site_store)
    days = run_query(site_store, "select * from geoab.current_site_days")
    one_week = site.measure_lift(days.tail(1))
    assert (result["lift_low"], result["lift_high"]) == pytest.approx(one_week.interval, abs=0.15)
    assert result["visits"] == len(visits)


def test_lift_is_withheld_while_the_holdout_lacks_its_share(site_store):
    visits = simulate_visits(-600, -60, 3_000)
    record_visits(site_store, [visit | {"holdout_share": 0.3} for visit in visits])
    assert "withheld" in read_diagnostics(run_site(site_store, NOON))["holdout_has_its_share"]
    assert pd.isna(read_result(site_store)["lift"])


def test_revenue_objective_drops_a_discount_despite_a_forged_amount(site_store):
    rates, amounts = {ORIGINAL: 0.1, "Hello": 0.1, "Welcome": 0.14}, dict.fromkeys(RATES, 50.0)
    visits = simulate_visits(-900, -60, 9_000, rates=rates, amounts=amounts | {"Welcome": 20.0})
    next(visit for visit in visits if visit["amount"] == 20)["amount"] = 1e9
    record_visits(site_store, visits)
    run_site(site_store, NOON, objective="revenue")
    assert read_served_shares(site_store).get("Welcome", 0) < 0.02
    result = read_result(site_store)
    assert (
        result["revenue_lift_low"] < (5 + 5 + 2.8) / 3 / 5 - 1 < result["revenue_lift_high"] < 0.5
    )


@pytest.mark.parametrize("factor", [100, 0.01])
def test_amounts_in_another_unit_are_ignored_with_a_warning(site_store, factor):
    usual, rescaled = dict.fromkeys(RATES, 50.0), dict.fromkeys(RATES, 50.0 * factor)
    visits = simulate_visits(-900, -300, 4_000, amounts=usual)
    record_visits(site_store, visits + simulate_visits(-300, -60, 1_000, amounts=rescaled))
    assert "amounts_rescaled" in read_diagnostics(run_site(site_store, NOON, objective="revenue"))
    days = run_query(site_store, "select * from geoab.current_site_days")
    assert days["revenue"].sum() == pytest.approx(50 * days["conversions"].sum())
    clusters = read_optimizer(site_store).findings().clusters
    assert (clusters["revenue"] / clusters["rate"]).tolist() == pytest.approx(
        [50] * len(clusters), rel=0.1
    )


def test_site_without_slots_expects_no_visits(site_store):
    record_visits(site_store, simulate_visits(-300, -60, 100))
    define_layout(site_store, saved_at=NOON)
    assert not read_diagnostics(run_site(site_store, NOON + dt.timedelta(days=3)))


def test_added_and_renamed_slots_keep_the_evidence(site_store):
    record_visits(
        site_store, make_visits(shift_noon(-200)) + make_visits(shift_noon(-50), 300, "w")
    )
    run_site(site_store, NOON)
    headline = make_headline_slot("Hello", "Welcome").model_copy(update={"name": "title"})
    button = Slot(name="button", kind="text", selector="#buy", values=("Buy",))
    define_layout(site_store, headline, button, saved_at=shift_noon(5))
    with site_store.connect() as connection:
        policy = read_serving_policy(connection, make_market()).policy.to_frame()
    assert "Hello" not in {page["title"] for page in policy["page"]}
    run_site(site_store, shift_noon(15))
    matrix = read_optimizer(site_store).findings().matrix
    row = matrix[matrix["page"] == {"title": "Welcome", "button": ORIGINAL}]
    assert row[["visits", "conversions"]].values.tolist() == [[300, 100]]


def test_value_that_cannot_be_applied_gets_no_credit_and_is_suspended(site_store):
    visits = make_visits(shift_noon(-200))
    for visit in visits:
        is_broken = "Welcome" in visit["page"]
        visit["failed_slots"] = json.dumps({"headline": "image_not_loaded"}) if is_broken else None
    record_visits(site_store, visits)
    run = run_site(site_store, NOON)
    assert not run.read_frame(VISITS)["page"].str.contains("Welcome").any()
    assert "Welcome" in read_diagnostics(run)["value_suspended"]
    assert "Welcome" not in read_served_shares(site_store)
    define_layout(site_store, make_headline_slot("Hello", "Welcome", selector="h1"))
    assert "Welcome" in read_served_shares(site_store)


def test_slot_whose_element_exists_for_only_some_visitors_is_reported_and_served(site_store):
    failure = {"failed_slots": json.dumps({"headline": "no_element"})}
    visits = make_visits(shift_noon(-200))
    record_visits(site_store, visits[:60] + [visit | failure for visit in visits[60:]])
    assert "120 of 150" in read_diagnostics(run_site(site_store, NOON))["value_not_applied"]
    assert read_served_shares(site_store)["Welcome"] > 0
