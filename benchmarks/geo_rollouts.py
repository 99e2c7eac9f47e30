"""Coverage of a staggered roll-out's lift, and of each location's, with +10% planted.

    python -m benchmarks.geo_rollouts [--cases 100] [--searched] [--panel daily.csv] [METHOD ...]

Three waves start two weeks apart, in a test of eight weeks after 39 weeks of history. A case is a
simulated market, or a window of the panel with up to 100 of its locations.
"""

import argparse
from collections.abc import Iterator
from typing import get_args

import numpy as np
import pandas as pd

from geoab_tasks import geo
from geoab_tasks.choices import EstimatorName
from geoab_tasks.geo.data.panel import build_panel
from geoab_tasks.simulation.markets import simulate_market

HISTORY_DAYS, TEST_DAYS, WAVE_GAP_DAYS, WAVE_COUNT = 273, 56, 14, 3
PLANTED_LIFT = 0.1
MAX_LOCATIONS = 100


def iterate_cases(args: argparse.Namespace) -> Iterator[pd.DataFrame]:
    """Yield each case's untreated orders, as dates by location ids."""
    day_count = HISTORY_DAYS + TEST_DAYS
    if args.panel is None:
        yield from (simulate_market(45, day_count, seed=seed).orders for seed in range(args.cases))
        return
    panel = build_panel(pd.read_csv(args.panel, dtype={"location_id": str}))
    orders = pd.DataFrame(
        panel.values, panel.dates, pd.Index(panel.location_ids, name="location_id")
    )
    orders = orders.asfreq(f"{panel.period_days}D", fill_value=0)[args.first_day : args.last_day]
    row_count = day_count // panel.period_days
    for seed, first_row in enumerate(
        np.linspace(0, len(orders) - row_count, args.cases, dtype=int)
    ):
        window = orders.iloc[first_row : first_row + row_count]
        is_active = window.iloc[: HISTORY_DAYS // panel.period_days].tail(28).any()
        yield window.loc[:, is_active].sample(
            min(is_active.sum(), MAX_LOCATIONS), axis=1, random_state=seed
        )


def score_case(
    orders: pd.DataFrame, seed: int, args: argparse.Namespace
) -> Iterator[dict[str, object]]:
    """Yield the figures of each method."""
    rng, start = np.random.default_rng(seed), orders.index[0] + pd.Timedelta(days=HISTORY_DAYS)
    if args.searched:
        split = geo.design_split(to_daily(orders), None, start=start.date())
    else:
        test, control = np.split(rng.permutation(orders.columns), [len(orders.columns) // 3])
        split = geo.Split.from_locations(test=test, control=control)
    starts = {
        location_id: start + pd.Timedelta(days=index % WAVE_COUNT * WAVE_GAP_DAYS)
        for index, location_id in enumerate(rng.permutation(split.test_locations))
    }
    orders = orders.copy()
    for location_id, day in starts.items():
        counts = orders.loc[day:, location_id].to_numpy(int)
        orders.loc[day:, location_id] += rng.binomial(counts, PLANTED_LIFT)
    daily, end = to_daily(orders), start + pd.Timedelta(days=TEST_DAYS - 1)
    for method in args.methods or get_args(EstimatorName):
        lift = geo.measure_lift(
            daily, split, starts=starts, end=end, method=method, by_location=True
        )
        assert lift.locations is not None
        locations = lift.locations.dropna()
        is_covered = (locations.lift_low <= PLANTED_LIFT) & (locations.lift_high >= PLANTED_LIFT)
        yield {
            "method": method,
            "mean_lift": lift.relative,
            "coverage": lift.interval[0] <= PLANTED_LIFT <= lift.interval[1],
            "withheld": not lift.is_valid,
            "location_coverage": is_covered.mean(),
        }


def to_daily(orders: pd.DataFrame) -> pd.DataFrame:
    return orders.stack().rename("orders").reset_index()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("methods", nargs="*", help="default: all")
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--searched", action="store_true", help="default: a random third is tested")
    parser.add_argument("--panel", help="a CSV file of date, location_id and orders")
    parser.add_argument("--first-day", help="of the panel")
    parser.add_argument("--last-day", help="of the panel")
    args = parser.parse_args()
    scores = pd.DataFrame(
        score
        for seed, orders in enumerate(iterate_cases(args))
        for score in score_case(orders, seed, args)
    )
    print(scores.groupby("method").mean().to_string(float_format="{:.1%}".format))
