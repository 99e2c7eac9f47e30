"""Named metrics in launches, readouts and reports."""

import json

import pytest
from sqlalchemy import text

from geoab_tasks.errors import DataError, NothingToDoError
from geoab_tasks.experiments import registry
from geoab_tasks.geo.pipeline import tasks as geo_tasks
from geoab_tasks.geo.pipeline.extraction import read_staged_daily
from tests.experiments.support import MARKET, SPLIT, Shop, build_daily, get_test_date
from tests.support import insert_rows, make_market, run_tasks

METRICS = {"margin": {"sum": "margin", "money": True}, "SignUps": {"sum": "sign_ups"}}
SETTINGS = {"metrics": METRICS, "readout": {"currency": "€"}}


@pytest.fixture
def shop(store):
    """The campaign raises margin by 30% and sign-ups by 15%, and leaves the orders alone."""
    rows = build_daily()
    values = zip(build_daily(0.3)["orders"] * 9, build_daily(0.15)["orders"] / 2, strict=True)
    metric_values = [
        json.dumps({"sum:margin": margin, "sum:sign_ups": count}) for margin, count in values
    ]
    insert_rows(store, "locations", MARKET.locations)
    insert_rows(
        store, "daily_orders", rows.assign(date=rows["date"].dt.date, metric_values=metric_values)
    )
    spend = [
        {"date": get_test_date(offset), "location_id": key, "channel": "tv", "cost": 100.0}
        for offset in range(28)
        for key in SPLIT.test_locations
    ]
    insert_rows(store, "spend", spend)
    return Shop(store)


@pytest.mark.parametrize(
    ("metric", "phrases"),
    [
        ("margin", ["raised margin by", "of margin per €1 spent", "higher than predicted"]),
        ("SignUps", ["raised SignUps by", "more SignUps than", "an extra unit of SignUps cost €"]),
    ],
)
def test_each_metric_is_measured_under_its_own_name(shop, metric, phrases):
    shop.launch(metric=metric, settings=SETTINGS)
    shop.read_out(get_test_date(28), report=True, **SETTINGS)
    results = shop.read_table("current_experiment_results").set_index("metric")
    expected = {"orders": 0, "revenue": 0, "margin": 0.3, "SignUps": 0.15}
    assert results["lift"].to_dict() == pytest.approx(expected, abs=0.04)
    assert results["verdict"].dropna().to_dict() == {metric: "positive"}
    assert results.at["SignUps", "cost_per_unit"] == pytest.approx(
        28 * 8 * 100 / results.at["SignUps", "incremental"]
    )
    assert results.loc[["margin", "revenue"], "cost_per_unit"].isna().all()
    assert results.loc[["margin", "SignUps"], "cost_per_order"].isna().all()
    assert set(shop.read_table("experiment_location_results")["metric"]) == set(expected)

    summary, html = shop.read_report()
    assert shop.read_page(**SETTINGS).section.summary.text == summary
    conclusion = summary.partition("Other metrics")[0]
    assert all(phrase in conclusion for phrase in phrases), summary
    assert "order" not in conclusion
    assert "revenue" not in conclusion
    assert f"Lift in {metric} by location" in html
    assert "Signups" not in html


def test_a_changed_definition_never_changes_a_result(shop):
    with pytest.raises(DataError, match="Did you mean 'margin'"):
        shop.launch(metric="margn", settings=SETTINGS)
    shop.launch(metric="margin", settings=SETTINGS)
    shop.read_out(get_test_date(7), metrics=METRICS)
    redefined = METRICS | {"margin": {"sum": "sign_ups"}}
    for metrics, change in (
        (redefined, "now defines it as 'sum:sign_ups'"),
        ({}, "no longer has it"),
    ):
        with pytest.raises(DataError, match=f"'sum:margin'.*{change}"):
            shop.read_out(get_test_date(14), metrics=metrics)

    shop.read_out(get_test_date(28), metrics=METRICS | {"SignUps": {"sum": "margin"}})
    assert shop.read_current("SignUps").empty
    assert (
        "SignUps is no longer measured"
        in shop.read_table("current_diagnostics", "code = 'metric_changed'")["message"].item()
    )

    with pytest.raises(NothingToDoError, match="spring keeps its final readout"):
        shop.read_out(get_test_date(29), metrics=redefined)
    assert shop.read_current("margin")["lift"].item() == pytest.approx(0.3, abs=0.04)


def test_an_unusable_metric_stops_only_what_measures_it(shop):
    shop.launch(metric="margin", settings=SETTINGS)
    update = "update source.daily_orders set metric_values = :values where date = :date"
    values = json.dumps({"sum:margin": None, "sum:sign_ups": 5})
    with shop.store.begin() as connection:
        connection.execute(text(update), {"values": values, "date": get_test_date(-3)})
    cause = "metric margin is blank in 24 rows"
    with pytest.raises(DataError, match=f"spring cannot be read out.*{cause}"):
        shop.read_out(get_test_date(7), metrics=METRICS)
    registry.stop_experiment(shop.store, "fi", "spring", last_day=get_test_date(6))
    later = {"name": "later", "start": get_test_date(7), "days": 21, "settings": SETTINGS}
    with pytest.raises(DataError, match=cause):
        shop.launch(metric="margin", **later)

    shop.launch(metric="SignUps", **later)
    run = shop.read_out(get_test_date(28), report=True, metrics=METRICS)
    results = shop.read_table("current_experiment_results", "experiment = 'later'")
    assert set(results["metric"]) == {"orders", "revenue", "SignUps"}
    assert cause in " ".join(run.read_extraction().warnings)

    def extract_for_design(metric):
        market = make_market(metrics=METRICS, geo={"metric": metric})
        return run_tasks(shop.store, "geo", get_test_date(28), geo_tasks.extract, market=market)

    assert "margin" not in read_staged_daily(extract_for_design("orders"))
    with pytest.raises(DataError, match=cause):
        extract_for_design("margin")
