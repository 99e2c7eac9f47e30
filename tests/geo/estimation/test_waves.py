import datetime as dt
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from geoab_tasks import geo
from geoab_tasks.choices import EstimatorName
from geoab_tasks.errors import DataError
from geoab_tasks.geo.estimation.waves import MAX_WAVES, Rollout
from geoab_tasks.simulation.markets import simulate_market

HISTORY = 182
MARKET = simulate_market(45, HISTORY + 42, seed=5, mean_orders=400, events=False)
IDS = list(MARKET.orders.columns)
SPLIT = geo.Split.from_locations(test=IDS[:15], control=IDS[15:])
START_ROWS = {key: HISTORY + (0, 10, 24)[index % 3] for index, key in enumerate(IDS[:15])}


def apply_lifts(market, start_rows, lifts):
    for (key, row), lift in zip(start_rows.items(), np.resize(lifts, len(start_rows)), strict=True):
        market = market.apply_lift([key], lift, row)
    return market


def measure_rollout(lifts, market=MARKET, split=SPLIT, start_rows=START_ROWS, **options):
    starts = {key: market.get_date(row) for key, row in start_rows.items()}
    options = {"starts": starts, "end": MARKET.get_date(-1)} | options
    return geo.measure_lift(apply_lifts(market, start_rows, lifts).to_daily(), split, **options)


@pytest.mark.parametrize("method", get_args(EstimatorName))
def test_three_waves_of_ten_percent_measure_ten_percent(method):
    null, lift = (measure_rollout(planted, method=method) for planted in (0, 0.1))
    assert lift.is_valid
    assert lift.relative == pytest.approx(0.1, abs=0.025)
    assert 1 + lift.relative == pytest.approx(1.1 * (1 + null.relative), rel=0.003)
    assert lift.interval[0] < 0.1 < lift.interval[1]
    assert sum(lift.weights.values()) == pytest.approx(1)


@pytest.mark.parametrize("lifts", [0.5, (1.0, 0, 0.3), (0, 0, -0.5), (0.2, -0.4, 0.6)])
def test_a_wave_start_is_not_an_incident(lifts):
    lift = measure_rollout(lifts)
    untreated = sum(MARKET.orders[key].iloc[row:].sum() for key, row in START_ROWS.items())
    added = (apply_lifts(MARKET, START_ROWS, lifts).orders - MARKET.orders).to_numpy().sum()
    assert lift.is_valid
    assert {item.code for item in lift.diagnostics} <= {
        item.code for item in measure_rollout(0).diagnostics
    }
    assert lift.observed == pytest.approx(untreated + added)
    assert lift.predicted == pytest.approx(untreated, rel=0.02)


def test_an_outage_in_a_later_wave_blocks():
    key = MARKET.orders[IDS[1:15:3]].sum().idxmax()
    lift = measure_rollout(0.1, MARKET.apply_lift([key], -0.7, HISTORY + 20, HISTORY + 30))
    (blocking,) = (item for item in lift.diagnostics if item.is_blocking)
    assert (blocking.code, blocking.location_ids) == ("test_location_dip", (key,))


def test_days_before_a_later_start_are_history():
    start_rows = {key: HISTORY + 35 * (index > 0) for index, key in enumerate(IDS[:15])}
    market = MARKET.apply_lift(IDS[1:15], 0.06, HISTORY)
    null, shifted = (
        measure_rollout(0, item, start_rows=start_rows, by_location=True).locations[1:]
        for item in (MARKET, market)
    )
    assert shifted.predicted.sum() / null.predicted.sum() > 1.03


def test_a_wave_that_has_not_started_does_not_count():
    lift = measure_rollout(0.1, end=MARKET.get_date(HISTORY + 20), by_location=True)
    assert list(lift.locations.location_id) == [
        key for key, row in START_ROWS.items() if row <= HISTORY + 20
    ]
    assert lift.interval[0] < 0.1 < lift.interval[1] < 0.2
    assert not lift.is_left_out[IDS[2]].any()


def test_a_cell_is_measured_from_its_own_start():
    split = geo.Split.from_locations(test=[IDS[wave:15:3] for wave in range(3)], control=IDS[15:])
    lift = measure_rollout((0.5, 0, 0.2), split=split, cell=3)
    assert lift.is_valid
    assert lift.interval[0] < 0.2 < lift.interval[1] < 0.3
    assert lift.daily.date[0].date() == MARKET.get_date(HISTORY + 24)
    with pytest.raises(DataError, match=f"the first starts on {MARKET.get_date(HISTORY + 24)}"):
        measure_rollout(0, split=split, cell=3, end=MARKET.get_date(HISTORY + 20))


def test_a_searched_split_with_one_start_per_location():
    split = geo.design_split(MARKET.to_daily(HISTORY), MARKET.locations, min_separation_km=0)
    start_rows = {key: HISTORY + 2 * index for index, key in enumerate(split.test_locations)}
    assert len(start_rows) > MAX_WAVES
    null, lift = (measure_rollout(x, split=split, start_rows=start_rows) for x in (0, 0.5))
    assert lift.is_valid
    assert abs(null.relative) < 0.02
    assert 1 + lift.relative == pytest.approx(1.5 * (1 + null.relative), rel=0.003)


def test_equal_starts_give_the_unstaggered_result():
    lift = measure_rollout(0, start_rows=dict.fromkeys(IDS[:15], HISTORY))
    assert lift == measure_rollout(0, starts=None, start=MARKET.get_date(HISTORY))


@pytest.mark.parametrize("days_before", [3, 12, 20])
def test_a_location_that_closes_before_its_wave_starts_is_not_an_effect(days_before):
    location_id = max(IDS[2:15:3], key=MARKET.orders.sum().get)
    clean = measure_rollout(0.1)
    lift = measure_rollout(0.1, MARKET.apply_lift([location_id], -1, HISTORY + 24 - days_before))
    assert lift.is_valid
    assert lift.relative == pytest.approx(clean.relative, abs=clean.standard_error)
    assert ("location_closed", (location_id,)) in [
        (d.code, d.location_ids) for d in lift.diagnostics
    ]


def test_an_earlier_rollout_is_removed_from_the_history():
    rows = {key: row - 42 for key, row in START_ROWS.items()}
    last_day = MARKET.get_date(HISTORY - 1)
    market, treated = MARKET, []
    for row in set(rows.values()):
        keys = tuple(key for key in rows if rows[key] == row)
        market = market.apply_lift(keys, 0.3, row, HISTORY)
        treated.append(geo.Treated(keys, MARKET.get_date(row), last_day))
    lift, untreated = (measure_rollout(0.1, data, treated=treated) for data in (market, MARKET))
    assert lift.relative == pytest.approx(untreated.relative, abs=0.001)
    assert lift.interval[0] < 0.1 < lift.interval[1]


@pytest.mark.parametrize("seed", range(10))
def test_another_arm_gets_waves_of_the_same_volume_shares(seed):
    rng = np.random.default_rng(seed)
    volumes, is_test = rng.lognormal(0, 0.5, 600), np.arange(600) < 300
    rollout = Rollout(is_test, rng.choice([0, 7, 30], 600, p=[0.2, 0.5, 0.3]) * is_test, 28)
    other = rollout.transfer(~is_test, 28, volumes)
    assert list(other.waves) == [0, 7]
    for offset, is_member in rollout.waves.items():
        share = volumes @ is_member / (volumes @ is_test)
        assert volumes @ other.waves[offset] / (volumes @ ~is_test) == pytest.approx(
            share, abs=0.06
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"starts": None}, "Provide start, or starts"),
        ({"starts": [dt.date(2025, 1, 1)]}, "starts must map"),
        ({"starts": {IDS[0]: "soon"}}, r"starts\['p0000'\]='soon' is not a date"),
        ({"starts": {IDS[20]: MARKET.get_date(HISTORY)}}, "only have test locations.*p0020"),
        ({"start": MARKET.get_date(HISTORY + 1)}, "is before start="),
        ({"alternative": "up"}, "unknown alternative 'up'"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(DataError, match=message):
        measure_rollout(0, **options)


@pytest.mark.parametrize(("alternative", "planted"), [("greater", 0.03), ("less", -0.03)])
def test_a_one_sided_test_halves_the_p_value(alternative, planted):
    two_sided = measure_rollout(planted, alpha=0.2)
    lift = measure_rollout(planted, alternative=alternative)
    assert lift.p_value == pytest.approx(two_sided.p_value / 2)
    assert lift.interval == pytest.approx(two_sided.interval)
    assert (lift.alternative, lift.confidence_level) == (alternative, pytest.approx(0.8))
    pd.testing.assert_frame_equal(lift.daily, two_sided.daily)
    assert measure_rollout(-planted, alternative=alternative).p_value > 0.5


WEEKLY_ROWS = {key: 26 + 2 * (index % 3) for index, key in enumerate(IDS[:15])}


def test_weekly_rows_give_one_result_row_per_week():
    weekly = MARKET.to_weeks()
    split = replace(SPLIT, exclude_dates=(MARKET.get_date(HISTORY + 9),))
    lift = measure_rollout(0.1, weekly, split, WEEKLY_ROWS)
    assert lift.is_valid
    assert lift.period_days == 7
    assert lift.interval[0] < 0.1 < lift.interval[1] < 0.2
    assert list(lift.is_left_out.index) == list(weekly.orders.index[26:])
    assert list(lift.daily.date) == list(weekly.orders.index[26:].delete(1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": MARKET.get_date(HISTORY - 1)}, "start=.* must be a week's first day"),
        ({"end": MARKET.get_date(-7)}, f"week's last day.*or {MARKET.get_date(-1)}"),
        (
            {"start": MARKET.get_date(HISTORY), "starts": {IDS[0]: MARKET.get_date(HISTORY + 3)}},
            r"starts\['p0000'\]=.* must be a week's first day",
        ),
    ],
)
def test_weekly_rows_require_whole_weeks(options, message):
    with pytest.raises(DataError, match=message):
        measure_rollout(0, MARKET.to_weeks(), start_rows=WEEKLY_ROWS, **options)
