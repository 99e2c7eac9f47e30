"""Designs on weekly rows, with a one-sided alternative, and for a named metric."""

import datetime as dt
from dataclasses import replace

import pytest

from geoab_tasks import geo
from geoab_tasks.errors import DataError
from geoab_tasks.simulation.markets import simulate_market

MARKET = simulate_market(24, 280, seed=4, events=False)
DAILY, WEEKLY = MARKET.to_daily(), MARKET.to_weeks().to_daily()
NEXT_MONDAY = dt.date(2024, 10, 7)


@pytest.fixture(scope="module")
def weekly_split():
    return geo.design_split(WEEKLY, None)


def test_weekly_rows_give_the_volumes_of_their_days(weekly_split):
    weekly = geo.assess_split(WEEKLY, weekly_split, cost_per_incremental_order=5)
    volume = MARKET.orders[list(weekly_split.test_locations)].tail(28).sum().sum()
    assert weekly.mde == pytest.approx(weekly_split.mde)
    assert weekly.incremental_needed == pytest.approx(weekly.mde * volume)
    assert weekly.budget_needed == pytest.approx(5 * weekly.incremental_needed)
    assert weekly.mde == pytest.approx(geo.assess_split(DAILY, weekly_split).mde, rel=0.35)


def test_the_aa_check_of_weekly_rows_covers_the_last_weeks(weekly_split):
    drifting = MARKET.to_weeks().apply_lift(weekly_split.test_locations, 0.3, -4).to_daily()
    assessment = geo.assess_split(drifting, weekly_split)
    assert assessment.aa_lift == pytest.approx(0.3, abs=0.05)
    assert "the last 4 weeks" in assessment.reason


def test_a_location_is_inactive_after_four_weekly_rows():
    weekly = WEEKLY[(WEEKLY["location_id"] != "p0003") | (WEEKLY["date"] < "2024-09-09")]
    assert geo.design_split(weekly, None).excluded == {"p0003": "no orders in the last 28 days"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"duration_days": 30}, "duration_days=30 must be whole weeks. Use 28 or 35"),
        ({"duration_days": 3}, "Use 7."),
        ({"start": NEXT_MONDAY + dt.timedelta(days=2)}, "Monday. Use 2024-10-07 or 2024-10-14"),
    ],
)
def test_weekly_rows_require_whole_weeks(weekly_split, options, message):
    with pytest.raises(DataError, match=message):
        geo.design_split(WEEKLY, None, **options)
    with pytest.raises(DataError, match=message):
        geo.assess_split(WEEKLY, weekly_split, **options)


@pytest.mark.parametrize("alternative", ["greater", "less"])
def test_a_one_sided_design_detects_a_smaller_effect(weekly_split, alternative):
    split = geo.design_split(WEEKLY, None, alternative=alternative)
    assert (split.alternative, split.cells) == (alternative, weekly_split.cells)
    assert split.design_id != weekly_split.design_id
    assert 0.7 < split.mde / weekly_split.mde < 0.9
    _, powers = zip(*geo.assess_split(WEEKLY, split).power_curve, strict=True)
    assert (powers[0], powers[10]) == pytest.approx((split.alpha, split.power))


def test_a_named_metric_is_costed_by_order_or_by_its_own_unit(weekly_split):
    weekly = WEEKLY.assign(sign_ups=WEEKLY["orders"] * 4)
    split = replace(weekly_split, metric="sign_ups")
    by_order = geo.assess_split(weekly, split, cost_per_incremental_order=8)
    by_unit = geo.assess_split(weekly.drop(columns="orders"), split, cost_per_incremental_unit=2)
    assert by_order.budget_needed == pytest.approx(2 * by_order.incremental_needed)
    assert by_unit.budget_needed == pytest.approx(2 * by_unit.incremental_needed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alternative": "up"}, "alternative: .*'greater'"),
        ({"alternative": "less", "alpha": 0.5}, "alpha < 0.5"),
        ({"cost_per_incremental_order": 1, "cost_per_incremental_unit": 1}, "not both"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(DataError, match=message):
        geo.design_split(WEEKLY, None, **options)


def test_a_soft_launch_is_a_caveat():
    is_trading = (DAILY["date"] >= "2024-02-05") | (DAILY.index % 100 == 0)
    daily = DAILY[is_trading]
    daily = daily.assign(orders=daily["orders"].mask(daily["date"] < "2024-02-05", 1))
    assert any("soft launch" in caveat for caveat in geo.design_split(daily, None).caveats)
