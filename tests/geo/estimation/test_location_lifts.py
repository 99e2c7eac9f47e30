import datetime as dt
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from geoab_tasks import geo
from geoab_tasks.choices import EstimatorName
from geoab_tasks.simulation.markets import simulate_market

HISTORY = 182
MARKET = simulate_market(45, HISTORY + 28, seed=3, mean_orders=400, events=False)
IDS = list(MARKET.orders.columns)
SPLIT = geo.Split.from_locations(test=IDS[:15], control=IDS[15:])


def measure_locations(market, split=SPLIT, **options):
    window = {"start": market.get_date(HISTORY), "end": market.get_date(-1)}
    return geo.measure_lift(market.to_daily(), split, **window | {"by_location": True} | options)


def compute_coverage(locations, planted):
    return ((locations.lift_low <= planted) & (planted <= locations.lift_high)).mean()


@pytest.mark.parametrize("method", get_args(EstimatorName))
@pytest.mark.parametrize("offset", [0, 9])
def test_locations_add_up_to_the_total(method, offset):
    starts = dict.fromkeys(IDS[:5], MARKET.get_date(HISTORY + offset))
    market = MARKET.apply_lift(IDS[15:], -1, HISTORY + 15, HISTORY + 16)  # an uncompared day
    lift = measure_locations(
        market.apply_lift(IDS[7:9], 0.5, HISTORY), method=method, starts=starts
    )
    locations = lift.locations.set_index("location_id")
    assert locations.observed.sum() == pytest.approx(lift.observed)
    assert locations.incremental.sum() == pytest.approx(lift.incremental)
    assert locations.start[IDS[0]] == starts[IDS[0]]
    assert list(locations.index[locations.lift_low > 0.2]) == IDS[7:9]


def test_locations_are_measured_only_on_request():
    lift = measure_locations(MARKET, by_location=False)
    assert lift.locations is None
    assert lift == measure_locations(MARKET)


def test_a_location_without_a_counted_day_has_no_lift():
    exclusion = geo.Exclusion(IDS[0], MARKET.get_date(HISTORY), MARKET.get_date(-1))
    location = measure_locations(MARKET, exclude=[exclusion]).locations.iloc[0]
    assert np.isnan(location.lift)
    assert list(location.filter(like="incremental")) == pytest.approx([0, 0, 0], abs=1e-9)


def test_a_location_with_fewer_counted_days_has_a_wider_interval():
    exclusion = geo.Exclusion(IDS[0], MARKET.get_date(HISTORY), MARKET.get_date(-3))
    full, partial = (measure_locations(MARKET, exclude=x).locations for x in ([], [exclusion]))
    assert (partial.lift_high - partial.lift_low)[0] > 1.3 * (full.lift_high - full.lift_low)[0]


def test_a_single_test_location_is_no_more_certain_than_the_test():
    lift = measure_locations(MARKET, geo.Split.from_locations(test=IDS[:1], control=IDS[15:]))
    (location,) = lift.locations.itertuples()
    assert location.lift == pytest.approx(lift.relative)
    assert location.lift_high - location.lift_low > 0.85 * np.ptp(lift.interval)


@pytest.mark.parametrize("seed", range(4))
def test_sparse_locations_have_finite_ordered_intervals(seed):
    market = simulate_market(150, HISTORY + 28, seed=seed, mean_orders=0.15, events=False)
    ids = market.orders.columns[market.orders[:HISTORY].any()]
    split = geo.Split.from_locations(test=ids[::2], control=ids[1::2])
    locations = measure_locations(market, split).locations
    assert (locations.observed == 0).any()
    for name in "lift", "incremental":
        bounds = locations[[f"{name}_low", name, f"{name}_high"]].to_numpy()
        assert np.isfinite(bounds).all()
        assert (np.diff(bounds) >= -1e-9).all()
    assert list(locations.lift_low > 0) == list(locations.incremental_low > 0)
    assert compute_coverage(locations, 0) > 0.82


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("rossmann", "2014-03-03"),
        ("chicago_l", "2016-03-07"),
        ("olist", "2018-03-05"),
        ("walmart", "2012-03-02"),
    ],
)
def test_a_real_rollout_is_covered_at_the_nominal_rate(shared_data, name, start):
    daily = pd.read_csv(shared_data / name / "daily.csv.gz", dtype={"location_id": str})
    first_day = dt.date.fromisoformat(start)
    ids = daily[daily.date.between(str(first_day - dt.timedelta(28)), start)].location_id.unique()
    ids = np.random.default_rng(0).permutation(ids)[:150]
    split = geo.Split.from_locations(test=ids[::2], control=ids[1::2])
    starts = {key: first_day + dt.timedelta(14 * (i % 3)) for i, key in enumerate(ids[::2])}
    daily = daily[daily.location_id.isin(ids)]
    start_texts = daily.location_id.map({key: str(day) for key, day in starts.items()})
    daily = daily.assign(orders=daily.orders * np.where(daily.date >= start_texts, 1.1, 1))

    end = first_day + dt.timedelta(55)
    lift = geo.measure_lift(daily, split, starts=starts, end=end, by_location=True)

    assert abs(lift.relative - 0.1) < 3 * lift.standard_error < 0.15
    assert compute_coverage(lift.locations.dropna(), 0.1) > 0.78
    assert compute_coverage(lift.locations.dropna(), -0.1) < 0.85
