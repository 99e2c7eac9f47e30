"""Staggered roll-outs, from the launch to the report, and each location's lift."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy.exc import IntegrityError

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.amendments import amend_experiment
from geoab_tasks.experiments.analysis.spend import Spend
from geoab_tasks.experiments.reporting.commands import describe_stop
from geoab_tasks.geo import Split
from geoab_tasks.geo.data.split import Exclusion
from geoab_tasks.geo.design.experiment import Amendment, Experiment, list_treated_periods
from tests.experiments.analysis.test_readout import read_out, scale_orders
from tests.experiments.support import (
    LOCATION_IDS,
    SPLIT,
    START,
    build_daily,
    fill_store,
    get_test_date,
)
from tests.experiments.test_launch import publish_designs
from tests.support import execute_sql

LIFT = 0.2
OFFSETS = {key: 10 * (index % 3) for index, key in enumerate(SPLIT.test_locations)}
STARTS = {key: get_test_date(offset) for key, offset in OFFSETS.items()}
PLAN = Experiment("waves", SPLIT, START, starts=STARTS)
FIRST_WAVE, SECOND_WAVE, LAST_WAVE = PLAN.waves.values()


def build_rollout_rows(last_offset=27):
    rows = build_daily()
    for location_id, offset in OFFSETS.items():
        rows = scale_orders(rows, 1 + LIFT, [location_id], offset, last_offset)
    return rows


def mask_treated(rows):
    return rows["date"] >= pd.to_datetime(rows["location_id"].map(STARTS))


def write_arms(directory, starts=STARTS):
    arms = SPLIT.to_frame()[["location_id", "arm"]]
    arms.assign(start=arms["location_id"].map(starts)).to_csv(directory / "arms.csv", index=False)
    return directory / "arms.csv"


def test_a_rollout_is_frozen_measured_and_reported(store, tmp_path):
    shop = fill_store(store)
    for location_id, start in STARTS.items():
        execute_sql(
            store,
            f"update source.daily_orders set orders = orders * {1 + LIFT} "
            f"where location_id = '{location_id}' and date >= '{start}'",
        )
    launched = shop.launch("waves", write_arms(tmp_path), start=None).experiment
    frozen = shop.read_table("experiment_locations").dropna(subset="start_date")
    assert dict(zip(frozen["location_id"], frozen["start_date"].dt.date, strict=True)) == STARTS

    shop.read_out(get_test_date(5))
    assert set(shop.read_table("current_experiment_location_results")["location_id"]) == {
        *FIRST_WAVE
    }
    shop.read_out(get_test_date(28), report=True)
    result = shop.read_current().iloc[0]
    assert result["lift"] == pytest.approx(LIFT, abs=0.04)
    # The launch's MDE is that of these waves: about 2.5 standard errors.
    assert launched.split.mde == pytest.approx(2.6 * result["standard_error"], rel=0.25)

    locations = shop.read_table("current_experiment_location_results", "metric = 'orders'")
    assert locations["incremental"].sum() == pytest.approx(result["incremental"])
    assert ((locations["lift_low"] < LIFT) & (locations["lift_high"] > LIFT)).sum() >= 6
    assert locations["verdict"].isna().all()
    _, html = shop.read_report()
    for text in "Wave 3", "Lift in orders by location", "exclude the true effect by chance":
        assert text in html
    with pytest.raises(IntegrityError, match="write-once"):
        execute_sql(store, "delete from geoab.experiment_location_results")

    before_later_waves = Amendment(
        "outage", "analyst", tuple(Exclusion(key, STARTS[key], PLAN.end) for key in STARTS)
    )
    with pytest.raises(DataError, match="no day of waves has both arms"):
        amend_experiment(store, "fi", "waves", before_later_waves)


def test_a_published_design_takes_waves_from_a_starts_file(store, tmp_path):
    shop = fill_store(store)
    design_id = publish_designs(store, START)
    designed = shop.read_table(
        "geo_design_locations", f"design_id = '{design_id}' and arm = 'test'"
    )
    late_id, path = designed["location_id"].iloc[0], tmp_path / "starts.csv"
    path.write_text(f"location_id,start\n{late_id},{get_test_date(7)}")
    launched = shop.launch(arms=design_id, starts_file=path)
    assert list(launched.experiment.waves) == [START, get_test_date(7)]
    assert launched.experiment.waves[get_test_date(7)] == (late_id,)
    assert launched.experiment.split.mde == pytest.approx(launched.designed.mde, rel=0.5)


def test_a_bad_schedule_is_rejected_with_its_cause(store, tmp_path):
    shop, partial = fill_store(store), {key: STARTS[key] for key in LAST_WAVE}
    for starts, options, message in (
        (STARTS, {"days": 14}, "--days 21 or more"),
        (STARTS, {"start": get_test_date(-1)}, "earliest start is 2024-07-01"),
        (STARTS, {"start": get_test_date(1)}, "earliest start is 2024-07-01"),
        (partial, {"start": None}, f"no start: {FIRST_WAVE[0]}"),
        ({}, {"start": None}, "Give --start"),
    ):
        with pytest.raises(DataError, match=message):
            shop.launch(arms=write_arms(tmp_path, starts), **options)
    waves = shop.launch(arms=write_arms(tmp_path, partial)).experiment.waves
    assert list(waves) == [START, get_test_date(20)]


@pytest.mark.parametrize(("test_type", "usual_cost"), [("hold-back", 0.0), ("heavy-up", 50.0)])
def test_spend_counts_from_each_location_s_start(test_type, usual_cost):
    rows = build_rollout_rows()
    costs = rows.assign(channel="tv", cost=usual_cost + 10.0 * mask_treated(rows))
    spend = Spend(costs[costs["cost"] > 0])
    main = read_out(rows, replace(PLAN, test_type=test_type), spend=spend).main
    expected_spend = 10 * sum(28 - offset for offset in OFFSETS.values())
    assert main.incremental_spend == pytest.approx(expected_spend)
    extra_orders = (rows["orders"] - build_daily()["orders"]).sum()
    assert main.iroas == pytest.approx(extra_orders / expected_spend, rel=0.2)


def test_spend_before_a_wave_s_start_withholds_each_location():
    rows = build_rollout_rows()
    is_paid = rows["location_id"].isin(STARTS) & (rows["date"] >= pd.Timestamp(START))
    readout = read_out(rows, PLAN, spend=Spend(rows[is_paid].assign(channel="tv", cost=10.0)))
    (leak,) = (diagnostic for diagnostic in readout.diagnostics if diagnostic.is_blocking)
    assert (leak.code, set(leak.location_ids)) == ("spend_leak", {*SECOND_WAVE, *LAST_WAVE})
    assert set(readout.build_location_frame()["verdict"]) == {"withheld"}


def test_a_wave_that_a_stop_forestalled_never_counts():
    stopped = replace(PLAN, stopped_on=get_test_date(16), cooldown_days=7)
    rows = build_rollout_rows(last_offset=16)
    main = read_out(rows, stopped).main
    assert {location.location_id for location in main.locations} == {*FIRST_WAVE, *SECOND_WAVE}
    last_rows = rows[rows["date"] == pd.Timestamp(stopped.final_day)]
    started = last_rows[last_rows["location_id"].isin([*FIRST_WAVE, *SECOND_WAVE])]
    assert main.days[-1].observed == pytest.approx(started["orders"].sum())
    assert LAST_WAVE[0] in describe_stop(stopped)
    periods = list_treated_periods(get_test_date(99), [stopped])
    assert [period.locations for period in periods] == [FIRST_WAVE, SECOND_WAVE]


def test_segments_of_a_named_metric_count_from_each_location_s_start():
    rows = build_rollout_rows().eval("margin = 9 * orders")
    gappy_rows = rows[rows["date"].dt.day != 15]
    by_segment = pd.concat([rows.assign(segment_id=0), gappy_rows.assign(segment_id=1)])
    plan = replace(PLAN, split=replace(SPLIT, metric="margin"))
    names = {0: "Every day", 1: "With gaps"}
    segments = read_out(rows, plan, by_segment=by_segment, segment_names=names).segments
    assert [segment.lift for segment in segments] == pytest.approx([LIFT, LIFT], abs=0.04)


@given(st.integers(-40, 40), st.integers(1, 30), st.booleans())
def test_a_later_wave_may_be_a_control_until_its_start(offset, days, is_treated):
    shared, own = [LAST_WAVE[0]], ["elsewhere"]
    test, control = (shared, own) if is_treated else (own, shared)
    split = Split.from_locations(test=test, control=control, duration_days=days)
    other = Experiment("other", split, get_test_date(offset))
    has_conflict = offset <= 27 and offset + days > (0 if is_treated else 20)
    assert PLAN.list_conflicting_locations(other) == shared * has_conflict
    assert other.list_conflicting_locations(PLAN) == shared * has_conflict


def test_a_cell_that_has_not_started_has_no_result_yet():
    split = Split.from_locations(
        test=[LOCATION_IDS[:4], LOCATION_IDS[4:8]], control=LOCATION_IDS[8:]
    )
    starts = dict.fromkeys(split.cells[1], get_test_date(14))
    readout = read_out(build_daily(), Experiment("cells", split, START, starts=starts), days=7)
    assert [result.cell for result in readout.results] == [0, 1]
