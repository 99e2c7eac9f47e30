"""The readout's statistics, against planted truth."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.experiments.analysis.readout import compute_readout
from geoab_tasks.experiments.analysis.sequential import compute_interim_alpha, list_interim_looks
from geoab_tasks.experiments.analysis.spend import Spend
from geoab_tasks.experiments.reporting.summary import summarize_readout
from geoab_tasks.formatting import format_change
from geoab_tasks.geo import Split, measure_lift
from geoab_tasks.geo.design.experiment import Amendment, Experiment
from geoab_tasks.simulation.daily_looks import simulate_daily_looks
from tests.experiments.support import LOCATION_IDS, SPLIT, START, build_daily, get_test_date

PLAN = Experiment("spring", SPLIT, START)


def read_out(rows, plan=PLAN, *, days=28, **options):
    return compute_readout(rows[rows["date"] < pd.Timestamp(get_test_date(days))], plan, **options)


def get_headline(readout):
    return summarize_readout(readout, market="fi", currency="€", basis={"orders": "gross"}).headline


def scale_orders(rows, factor, location_ids, first, last=99):
    is_selected = rows["location_id"].isin(location_ids)
    is_selected &= rows["date"].between(
        pd.Timestamp(get_test_date(first)), pd.Timestamp(get_test_date(last))
    )
    return rows.assign(orders=rows["orders"].mask(is_selected, rows["orders"] * factor))


def test_daily_looks_with_no_effect_keep_the_false_positive_rate():
    # The rate is at most 1.05 alpha, of which interim looks add 0.05 alpha. These are 99% bounds.
    outcomes = pd.DataFrame(simulate_daily_looks(seed) for seed in range(100))
    assert outcomes["ever"].sum() <= binom.ppf(0.99, len(outcomes), 0.105)
    assert (outcomes["ever"] & ~outcomes["at the end"]).sum() <= 1


@given(st.integers(1, 365), st.floats(0.01, 0.4))
def test_early_looks_together_spend_a_twentieth_of_alpha(days, alpha):
    plan = replace(PLAN, split=replace(SPLIT, duration_days=days, alpha=alpha))
    assert all(plan.start < look < plan.planned_end for look in list_interim_looks(plan))
    assert len(list_interim_looks(plan)) * compute_interim_alpha(plan) <= alpha / 20 * (1 + 1e-12)


def test_a_modest_effect_waits_for_the_planned_end():
    error = measure_lift(build_daily(), SPLIT, start=START, end=get_test_date(27))
    rows = build_daily(2.6 * error.standard_error - error.relative)
    interim, final = read_out(rows, days=27), read_out(rows)
    assert interim.main.p_value < 0.1
    assert (interim.main.verdict, interim.status) == ("pending", "running")
    assert get_headline(interim).startswith("Too early to call")
    assert (final.main.verdict, final.is_final) == ("positive", True)

    # Stopping at a favourable result does not give that verdict.
    stopped = read_out(rows, replace(PLAN, stopped_on=get_test_date(26)))
    assert (stopped.main.verdict, stopped.is_final) == ("inconclusive", True)


def test_an_overwhelming_effect_is_called_at_the_end_of_a_week():
    rows = build_daily(-0.4)
    assert read_out(rows, days=6).main.verdict == "pending"
    early = read_out(rows, days=9)
    assert (early.main.verdict, early.main.decided_on, early.is_final) == (
        "negative",
        get_test_date(6),
        False,
    )
    assert get_headline(early) == "The campaign is lowering orders"


def test_the_cooldown_counts_towards_the_total_but_not_the_verdict():
    pulled_forward = scale_orders(build_daily(0.2), 0.6, SPLIT.test_locations, 28, 41)
    plan = replace(PLAN, cooldown_days=14)
    cooling, final = (
        read_out(pulled_forward, plan, days=30),
        read_out(pulled_forward, plan, days=60),
    )
    assert (cooling.status, cooling.main.verdict) == ("cooldown", "positive")
    assert final.main.lift == cooling.main.lift
    assert final.main.total_incremental_low < 0 < final.main.total_incremental_high
    gaps = [entry.observed - entry.predicted for entry in final.main.days]
    assert len(gaps) == 42
    assert sum(gaps[:28]) == pytest.approx(final.main.incremental)
    assert sum(gaps) == pytest.approx(final.main.total_incremental)


def test_each_cell_has_its_own_lift_and_spend():
    split = Split.from_locations(
        test=[LOCATION_IDS[:5], LOCATION_IDS[5:10]], control=LOCATION_IDS[10:]
    )
    days = pd.DataFrame({"date": pd.date_range(START, periods=28), "channel": "tv"})
    costs = pd.DataFrame({"location_id": LOCATION_IDS[:10], "cost": [10.0] * 5 + [30.0] * 5})
    spend = Spend(days.merge(costs, how="cross"))
    readout = read_out(build_daily(0.3, LOCATION_IDS[:5]), replace(PLAN, split=split), spend=spend)
    whole, first, second = readout.results
    assert first.lift == pytest.approx(0.3, abs=0.06)
    assert second.lift == pytest.approx(0, abs=0.06)
    assert second.lift < whole.lift < first.lift
    assert [entry.incremental_spend for entry in readout.results] == [5600, 1400, 4200]


def test_a_go_dark_test_gives_the_return_of_what_was_switched_off():
    rows = build_daily(-0.2)
    is_dark = rows["location_id"].isin(SPLIT.test_locations) & (rows["date"] >= pd.Timestamp(START))
    spend = Spend(rows.assign(channel="search", cost=100.0 * ~is_dark))
    plan = replace(PLAN, test_type="go-dark", channel="Search")
    readout = read_out(rows, plan, metrics=["revenue"], spend=spend)
    lost = (build_daily()["revenue"] - rows["revenue"]).sum()
    revenue, orders = readout.get_result("revenue"), readout.get_result("orders")
    assert revenue.incremental_spend == pytest.approx(-100 * 8 * 28)
    assert revenue.iroas_low < lost / (100 * 8 * 28) < revenue.iroas_high
    assert orders.cost_per_unit_low < orders.cost_per_unit < orders.cost_per_unit_high
    assert get_headline(readout).startswith("Switching off Search lowered orders by")


def test_a_day_on_which_control_is_out_is_not_read_as_lift():
    readout = read_out(scale_orders(build_daily(), 0, SPLIT.control_locations, 10, 11))
    assert abs(readout.main.lift - read_out(build_daily()).main.lift) < 0.01
    assert ("market_closed", get_test_date(10), get_test_date(11)) in [
        (d.code, d.start, d.end) for d in readout.diagnostics
    ]


def test_a_break_in_control_withholds_every_result():
    assert {diagnostic.severity for diagnostic in read_out(build_daily(0.2)).diagnostics} <= {
        "info"
    }
    readout = read_out(
        scale_orders(build_daily(), 0.6, SPLIT.control_locations, 0), metrics=["revenue"]
    )
    assert [result.verdict for result in readout.results] == ["withheld", "withheld"]
    assert [d.code for d in readout.diagnostics if d.is_blocking] == ["control_break"]
    text = summarize_readout(readout, market="fi", currency="€", basis={"orders": "gross"}).text
    assert format_change(readout.main.lift) not in text
    assert "--accept control_break" in text


def test_an_accepted_result_is_still_cross_checked(monkeypatch):
    disagreement = Diagnostic("estimators_disagree", "blocking", "")
    monkeypatch.setattr(
        "geoab_tasks.geo.estimation.lift.cross_check_lift", lambda *_: [disagreement]
    )
    rows = scale_orders(build_daily(), 0.6, SPLIT.control_locations, 0)

    def list_blocking_codes(*accepted_codes):
        amendment = Amendment("reason", "analyst", accepted_codes=accepted_codes)
        readout = read_out(rows, replace(PLAN, amendments=(amendment,)))
        return [diagnostic.code for diagnostic in readout.diagnostics if diagnostic.is_blocking]

    assert list_blocking_codes() == ["control_break"]
    assert list_blocking_codes("control_break") == ["estimators_disagree"]
    assert list_blocking_codes("control_break", "estimators_disagree") == []


def test_a_broken_control_is_named():
    volumes = build_daily().groupby("location_id")["orders"].sum()
    largest = volumes[list(SPLIT.control_locations)].idxmax()
    readout = read_out(
        scale_orders(build_daily(), 2, [largest], 0), location_names={largest: "Turku"}
    )
    assert any(caveat.startswith("Turku;") for caveat in readout.caveats)


def test_a_go_dark_in_half_of_the_test_locations_has_its_full_return():
    dark_ids = SPLIT.test_locations[::2]
    rows = build_daily(-0.8, dark_ids)
    is_dark = rows["location_id"].isin(dark_ids) & (rows["date"] >= pd.Timestamp(START))
    spend = Spend(rows.assign(channel="search", cost=100.0 * ~is_dark))
    readout = read_out(rows, replace(PLAN, test_type="go-dark"), metrics=["revenue"], spend=spend)
    expected = (build_daily()["revenue"] - rows["revenue"]).sum() / (100 * len(dark_ids) * 28)
    assert readout.get_result("revenue").iroas == pytest.approx(expected, rel=0.05)


def build_spend(rows, iroas):
    """A hold-back's spend, in proportion to the revenue that it adds on each location-day."""
    costs = rows.assign(channel="tv", cost=(rows["revenue"] - build_daily()["revenue"]) / iroas)
    return Spend(costs[costs["cost"] > 0])


@pytest.mark.parametrize("campaign_days", [28, 36])
def test_spend_in_the_cooldown_counts_as_its_sales_do(campaign_days):
    rows, plan = build_daily(0.5, days=campaign_days), replace(PLAN, cooldown_days=14)
    readout = read_out(rows, plan, days=42, metrics=["revenue"], spend=build_spend(rows, 4.0))
    assert readout.get_result("revenue").iroas == pytest.approx(4.0, rel=0.08)


def test_spend_is_left_out_with_the_location_days_that_are_missing():
    rows, plan = build_daily(0.5), replace(PLAN, channel="tv")
    is_missing = rows["location_id"].isin(SPLIT.test_locations[:4])
    is_missing &= rows["date"] >= pd.Timestamp(get_test_date(14))
    readout = read_out(rows[~is_missing], plan, metrics=["revenue"], spend=build_spend(rows, 4.0))
    assert readout.get_result("revenue").iroas == pytest.approx(4.0, rel=0.08)


def test_a_large_order_is_capped_and_the_uncapped_figure_is_shown():
    rows = build_daily()
    is_hit = (rows["location_id"] == SPLIT.test_locations[0]) & (
        rows["date"] == pd.Timestamp(get_test_date(9))
    )
    rows.loc[is_hit, "revenue"] += 150_000
    readout = read_out(rows, replace(PLAN, split=replace(SPLIT, metric="revenue")))
    assert readout.main.verdict == "inconclusive"
    assert readout.main.uncapped_incremental - readout.main.incremental == pytest.approx(
        150_000, rel=0.01
    )
    text = summarize_readout(readout, market="fi", currency="€", basis={"revenue": "gross"}).text
    assert format_change(readout.main.uncapped_lift) in text
