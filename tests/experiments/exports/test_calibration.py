"""Calibration files for Meridian, PyMC-Marketing and Robyn, against a planted return on spend."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.errors import DataError
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.amendments import amend_experiment
from geoab_tasks.experiments.exports.calibration.formats import LiftTest, build_robyn_row
from geoab_tasks.experiments.exports.calibration.market_spend import (
    MarketSpend,
    measure_market_spend,
)
from geoab_tasks.experiments.exports.calibration.models import export_model_calibration
from geoab_tasks.experiments.exports.calibration.summary import export_calibration
from geoab_tasks.geo import Exclusion, Split
from geoab_tasks.geo.design.experiment import Amendment, Experiment
from tests.experiments.support import (
    FIRST_ROW,
    LOCATION_IDS,
    MARKET,
    ORDER_VALUE,
    SPLIT,
    START,
    Shop,
    build_daily,
    fill_store,
    get_test_date,
)
from tests.support import execute_sql, insert_rows, make_market

# The revenue of a lift of 100% in the 8 test locations, of the market's 24, over the 28 days.
TEST_REVENUE = (
    ORDER_VALUE * MARKET.orders[list(SPLIT.test_locations)][FIRST_ROW:][:28].to_numpy().sum()
)
PLAN = Experiment("spring", SPLIT, START, channel="tv")


def build_spend(usual_cost, test_cost, channel="TV", starts=None):
    """Each location's daily cost is `usual_cost`, or `test_cost` while it is treated."""
    starts = starts or dict.fromkeys(SPLIT.test_locations, START)
    return pd.DataFrame(
        {
            "date": day,
            "location_id": key,
            "channel": channel,
            "cost": test_cost if key in starts and starts[key] <= day <= PLAN.end else usual_cost,
        }
        for day in map(get_test_date, range(-28, 42))
        for key in LOCATION_IDS
    )


def run_test(store, lift, spend, *, as_of=28, **options):
    shop = fill_store(store, lift)
    insert_rows(store, "spend", spend)
    shop.launch(**{"channel": "tv"} | options)
    shop.read_out(get_test_date(as_of))
    return shop


@pytest.fixture
def run_export(store, tmp_path):
    def run_export(file_format, settings=None, **options):
        """Return the only row, and the printed text."""
        result = export_model_calibration(
            make_market(**settings or {}),
            tmp_path / "mmm.csv",
            file_format,
            store=store,
            warehouse=store,
            **options,
        )
        (row,) = pd.read_csv(result.paths[0]).to_dict("records")
        return row, result.text

    return run_export


def test_a_hold_back_of_two_cells_is_one_row_with_its_cooldown(store, run_export):
    cells = Split.from_locations(
        test=[SPLIT.test_locations[:4], SPLIT.test_locations[4:]], control=SPLIT.control_locations
    )
    shop = run_test(store, 0.2, build_spend(0.0, 100.0), arms=cells, cooldown_days=7, as_of=35)
    result, spend = shop.read_current("revenue").iloc[0], 8 * 28 * 100
    assert result["total_incremental"] == pytest.approx(0.2 * TEST_REVENUE, rel=0.2)

    assert run_export("meridian")[0] == {
        "channel_name": "TV",
        "point_estimates": pytest.approx(result["total_incremental"] / spend),
        "standard_errors": pytest.approx(result["iroas_standard_error"]),
        "experiment_kpi_types": "revenue",
        "experiment_total_spends": spend,
        "experiment_start_dates": str(START),
        "experiment_end_dates": str(get_test_date(34)),
    }
    assert run_export("robyn", new_names={"tv": "tv_S", "revenue": "sales"})[0] == {
        "channel": "tv_S",
        "liftStartDate": str(START),
        "liftEndDate": str(get_test_date(34)),
        "liftAbs": pytest.approx(result["total_incremental"]),
        "spend": pytest.approx(spend),
        "confidence": pytest.approx(1 - result["p_value"]),
        "metric": "sales",
        "calibration_scope": "immediate",
        "experiment": "spring",
    }
    for period, period_count in ("week", 4), ("day", 28):
        row, text = run_export("pymc-marketing", period=period)
        totals = [0, spend, result["total_incremental"], result["iroas_standard_error"] * spend]
        assert [row[name] * period_count for name in ("x", "delta_x", "delta_y", "sigma")] == (
            pytest.approx(totals)
        )
        assert f"per {period}" in text

    orders, _ = run_export("meridian", metric="orders")
    assert orders["experiment_kpi_types"] == "non-revenue"
    assert orders["point_estimates"] == pytest.approx(result["iroas"] / ORDER_VALUE, rel=0.05)
    with pytest.raises(DataError, match="unknown metric 'margin'"):
        run_export("robyn", metric="margin")
    with pytest.raises(DataError, match="--rename has an unknown channel or metric 'radio'"):
        run_export("robyn", new_names={"radio": "radio_S"})


def test_a_go_dark_test_is_scaled_to_the_whole_market(store, run_export, tmp_path):
    run_test(store, -0.2, build_spend(100.0, 0.0), test_type="go-dark", alternative="less")
    iroas = pytest.approx(0.2 * TEST_REVENUE / (8 * 28 * 100), rel=0.2)

    row, _ = run_export("meridian")
    assert (row["point_estimates"], row["experiment_total_spends"]) == (iroas, 8 * 28 * 100)
    row, text = run_export("pymc-marketing")
    assert (row["x"], row["x"] + row["delta_x"]) == (pytest.approx(24 * 7 * 100), 0)
    assert row["delta_y"] / row["delta_x"] == iroas
    assert row["sigma"] > 0
    assert "covered 33% of TV's spend" in text
    row, _ = run_export("robyn")
    assert (row["spend"], row["liftAbs"] / row["spend"]) == (16 * 28 * 100, iroas)

    plain = pd.read_csv(export_calibration(store, "fi", tmp_path / "plain.csv").paths[0])
    assert plain["confidence"].tolist() == pytest.approx([0.8, 0.8])


def test_a_heavy_up_starts_from_the_usual_spend(store, run_export):
    run_test(store, 0.2, build_spend(100.0, 150.0), test_type="heavy-up", channel=None)
    row, _ = run_export("pymc-marketing")
    assert row["channel"] == "TV"
    assert (row["x"], row["delta_x"]) == pytest.approx((24 * 7 * 100, 24 * 7 * 50))
    assert "marginal return" in run_export("meridian")[1]
    with pytest.raises(DataError, match="Robyn needs that on all the spend"):
        run_export("robyn")


def test_a_result_that_a_tool_rejects_is_left_out_with_a_warning_of_bias(store, run_export):
    run_test(store, -0.2, build_spend(0.0, 100.0, "Paid Search"), channel="paid search")
    for file_format in "meridian", "pymc-marketing":
        with pytest.raises(DataError, match=r"(?s)spring is left out.*biases the model upwards"):
            run_export(file_format)
    with pytest.raises(DataError, match=r"split the name 'Paid Search'.*--rename"):
        run_export("robyn")
    assert run_export("robyn", new_names={"Paid Search": "search_S"})[0]["liftAbs"] < 0


def test_only_a_final_and_current_result_calibrates(store, run_export, tmp_path):
    def assert_left_out(reason):
        with pytest.raises(DataError, match=f"spring is left out: {reason}"):
            run_export("meridian")

    shop = run_test(store, 0.2, build_spend(0.0, 100.0), as_of=20)
    assert_left_out("its readout is not final")
    shop.read_out(get_test_date(28))
    assert run_export("meridian")[0]["channel_name"] == "TV"

    amend_experiment(store, "fi", "spring", Amendment("more", "analyst", extend_days=7))
    assert_left_out("it was amended after its latest readout")
    plain = export_calibration(store, "fi", tmp_path / "plain.csv")
    assert set(pd.read_csv(plain.paths[0])["status"]) == {"interim"}
    assert "spring was amended after its latest readout" in plain.text

    registry.stop_experiment(store, "fi", "spring", last_day=get_test_date(29))
    shop.read_out(get_test_date(30))
    assert_left_out("it was stopped early")
    execute_sql(
        store,
        "set local session_replication_role = replica;"  # suspends the write-once triggers
        "update geoab.experiment_revisions set verdict = 'withheld'",
    )
    assert_left_out("its result is withheld")


def test_a_named_metric_on_weekly_rows(store, run_export):
    settings = {"metrics": {"margin": {"sum": "margin", "money": True}}}
    rows = build_daily(0.2)
    weeks = rows["date"] - pd.to_timedelta(rows["date"].dt.day_of_week, unit="D")
    rows = rows.groupby([weeks.dt.date, "location_id"])["orders"].sum().reset_index()
    values = [json.dumps({"sum:margin": 10.0 * count}) for count in rows["orders"]]
    insert_rows(store, "locations", MARKET.locations)
    insert_rows(store, "daily_orders", rows.assign(period_days=7, metric_values=values))
    shop = Shop(store)
    shop.launch(metric="margin", channel="tv", settings=settings)
    shop.read_out(get_test_date(28), **settings)
    with pytest.raises(DataError, match="geoab load spend"):
        run_export("pymc-marketing", settings)
    insert_rows(store, "spend", build_spend(0.0, 100.0))
    with pytest.raises(DataError, match="its change in spend is unknown"):
        run_export("pymc-marketing", settings)

    shop.read_out(get_test_date(29), **settings)
    row, text = run_export("pymc-marketing", settings)
    assert "in margin" in text
    assert row["delta_x"] == pytest.approx(8 * 7 * 100)
    assert 4 * row["delta_y"] == pytest.approx(0.2 * TEST_REVENUE * 10 / ORDER_VALUE, rel=0.2)
    assert run_export("meridian", settings)[0]["experiment_kpi_types"] == "revenue"
    with pytest.raises(DataError, match="another definition of the metric"):
        run_export("meridian", {"metrics": {"margin": {"sum": "profit", "money": True}}})


@given(
    offsets=st.lists(st.integers(0, 13), min_size=8, max_size=8),
    costs=st.sampled_from([(0.0, 100.0), (100.0, 150.0), (100.0, 0.0)]),
    excluded_day_count=st.integers(1, 10),
)
def test_daily_spend_does_not_depend_on_waves_or_exclusions(offsets, costs, excluded_day_count):
    usual_cost, test_cost = costs
    starts = dict(zip(SPLIT.test_locations, map(get_test_date, offsets), strict=True))
    exclusion = Exclusion("*", get_test_date(28 - excluded_day_count), PLAN.end)
    experiment = replace(PLAN, starts=starts, amendments=(Amendment("", "", (exclusion,)),))
    day_count = sum(28 - offset - excluded_day_count for offset in offsets)
    rows = build_spend(usual_cost, test_cost, starts=starts).astype({"date": "datetime64[s]"})
    spend = measure_market_spend(rows, experiment, day_count * (test_cost - usual_cost))
    location_count = 24 if usual_cost else 8
    assert spend.daily_baseline == pytest.approx(location_count * usual_cost)
    assert spend.daily_change == pytest.approx(location_count * (test_cost - usual_cost))


def test_a_test_of_several_channels_calibrates_none():
    rows = pd.concat(build_spend(0.0, 100.0, channel) for channel in ("TV", "Radio"))
    with pytest.raises(DataError, match="without --channel"):
        measure_market_spend(rows.astype({"date": "datetime64[s]"}), replace(PLAN, channel=None), 1)


@pytest.mark.parametrize(
    ("alternative", "p_value"), [("two-sided", 0.3), ("greater", 0.15), ("less", 0.85)]
)
def test_robyn_s_confidence_is_two_sided(alternative, p_value):
    experiment = replace(PLAN, split=replace(SPLIT, alternative=alternative))
    spend = MarketSpend("tv", 1.0, 0.0, 10.0, 280.0)
    test = LiftTest(experiment, "tv", "revenue", True, 2.0, 2.0, p_value, 280.0, spend)
    assert build_robyn_row(test, "week")["confidence"] == pytest.approx(0.7)
