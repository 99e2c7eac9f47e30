"""Weekly rows, from the launch to the report."""

import pandas as pd
import pytest
from sqlalchemy import text

from geoab_tasks.errors import DataError, GeoabError
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.amendments import amend_experiment
from geoab_tasks.geo.data.split import Exclusion
from geoab_tasks.geo.design.experiment import Amendment
from tests.experiments.support import FIRST_ROW, MARKET, SPLIT, START, Shop, get_test_date
from tests.support import insert_rows

LIFT = 0.2


@pytest.fixture
def shop(store):
    first_row = FIRST_ROW // 7
    rows = (
        MARKET.to_weeks()
        .apply_lift(SPLIT.test_locations, LIFT, first_row, first_row + 4)
        .to_daily()
    )
    insert_rows(store, "locations", MARKET.locations)
    insert_rows(store, "daily_orders", rows.assign(date=rows["date"].dt.date, period_days=7))
    return Shop(store)


def test_every_date_must_bound_a_week(shop):
    for options, message in (
        ({"start": get_test_date(2)}, "--start=2024-07-03 .* Use 2024-07-01 or 2024-07-08"),
        ({"days": 30}, "--days=30 .* Use 28 or 35"),
        ({"cooldown_days": 3}, "--cooldown=3 .* Use 7"),
    ):
        with pytest.raises(DataError, match=message):
            shop.launch(**options)
    shop.launch()
    with pytest.raises(DataError, match=r"--extend-days=10 .* Use 7 or 14"):
        amend_experiment(shop.store, "fi", "spring", Amendment("more", "analyst", extend_days=10))
    every_week = (Exclusion("*", get_test_date(6), get_test_date(21)),)
    with pytest.raises(DataError, match="no week of spring has both arms"):
        amend_experiment(shop.store, "fi", "spring", Amendment("outage", "analyst", every_week))
    with pytest.raises(DataError, match="Use 2024-07-07 or 2024-07-14"):
        registry.stop_experiment(shop.store, "fi", "spring", last_day=get_test_date(9))
    registry.stop_experiment(shop.store, "fi", "spring", last_day=get_test_date(13))
    shop.read_out(get_test_date(14))
    assert shop.read_current()["is_final"].item()


def test_a_readout_counts_complete_weeks_and_their_spend(shop):
    days = pd.DataFrame({"date": pd.date_range(get_test_date(-28), periods=63).date})
    spend = days.merge(pd.DataFrame({"location_id": SPLIT.locations}), how="cross")
    is_raised = spend["location_id"].isin(SPLIT.test_locations)
    is_raised &= spend["date"].between(START, get_test_date(27))
    insert_rows(shop.store, "spend", spend.assign(channel="tv", cost=5.0 + 10 * is_raised))
    shop.launch(cooldown_days=7, test_type="heavy-up")

    run = shop.read_out(get_test_date(3))
    assert "no orders yet for a whole week" in " ".join(run.read_extraction().warnings)
    shop.read_out(get_test_date(17), report=True)
    assert "interim, week 2 of 4" in shop.read_report()[0]
    assert shop.read_page().section.summary.text == shop.read_report()[0]
    assert shop.read_current()["incremental_spend"].item() == pytest.approx(14 * 8 * 10)

    excluded_day = (Exclusion("*", get_test_date(9), get_test_date(9)),)
    amend_experiment(shop.store, "fi", "spring", Amendment("outage", "analyst", excluded_day))
    shop.read_out(get_test_date(35), report=True)
    result = shop.read_current().iloc[0]
    assert (result["verdict"], result["is_final"]) == ("positive", True)
    assert result["lift"] == pytest.approx(LIFT, abs=0.05)
    assert result["incremental_spend"] == pytest.approx(21 * 8 * 10)
    _, html = shop.read_report()
    assert "Weekly effect" in html
    assert "Before the start the lines should run together" in html
    assert "Daily effect" not in html
    assert "orders a day" not in html


def test_an_excluded_date_hides_its_weeks_unmatched_orders_from_a_launch(shop):
    week = {"date": get_test_date(-7), "location_id": "unknown", "period_days": 7}
    insert_rows(shop.store, "daily_orders", [week | {"orders": MARKET.orders.sum(axis=None) / 100}])
    with pytest.raises(DataError, match="Most of it is from 2024-06-24 to 2024-06-30"):
        shop.launch(force=False)
    result = shop.launch(settings={"geo": {"exclude_dates": [get_test_date(-4)]}})
    assert "Most of it" not in (result.experiment.forced_despite or "")


@pytest.mark.parametrize(
    ("last_offset", "last_week_share", "expected_check"),
    [(14, 1, "freshness"), (21, 1, None), (21, 0.3, "whole_last_day"), (28, 0.3, None)],
)
def test_only_the_tests_own_weeks_must_be_loaded(
    shop, last_offset, last_week_share, expected_check
):
    """The test's last week begins at offset 21, and the run is three weeks after its end."""
    shop.launch()
    values = {"date": get_test_date(last_offset), "share": last_week_share}
    with shop.store.begin() as connection:
        for statement in (
            "delete from source.daily_orders where date > :date",
            "update source.daily_orders set orders = round(orders * :share) where date = :date",
        ):
            connection.execute(text(statement), values)
    if expected_check:
        with pytest.raises(GeoabError, match=expected_check):
            shop.read_out(get_test_date(49))
    else:
        assert not shop.read_out(get_test_date(49)).read_extraction().warnings
        assert shop.read_current()["is_final"].item()
