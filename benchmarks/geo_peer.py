"""geoab beside Google's meridian-geox on a real panel, where the true lift is known.

    python -m benchmarks.geo_peer geoab DIRECTORY --history-days 364 --locations 120 --cuts 20
    OTHER_VENV/bin/python -m benchmarks.geo_peer meridian-geox DIRECTORY --seeds 1 ...

DIRECTORY holds daily.csv.gz (date, location_id, orders) and locations.csv.gz; its rows may be
weekly. A split is designed on each cut's history. Each of the next two 28-day windows is measured
as it is, and again with the tool's own MDE multiplied into its test arm. The figures are means over
the seeds of the search.
"""

import argparse
import datetime as dt
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

TEST_DAYS = 28
WINDOWS_PER_CUT = 2
ALPHA = 0.10


class Design(NamedTuple):
    test_ids: list[str]
    mde: float
    # From (orders, start) to (lift, p-value); both are NaN if the tool withholds its verdict.
    measure_lift: Callable[[pd.DataFrame, pd.Timestamp], tuple[float, float]]


def design_with_geoab(
    history: pd.DataFrame, locations: pd.DataFrame, seed: int, method: str = "weighted"
) -> Design:
    from geoab_tasks import geo

    def to_daily(orders):
        return orders.stack().rename("orders").reset_index().query("orders > 0")

    # meridian-geox tests up to 30% of the market, and keeps no distance between the arms.
    split = geo.design_split(
        to_daily(history), locations, test_share=(0.25, 0.30), min_separation_km=0, seed=seed
    )

    def measure_lift(orders, start):
        end = start + pd.Timedelta(days=TEST_DAYS - 1)
        lift = geo.measure_lift(to_daily(orders), split, start=start, end=end, method=method)
        return (lift.relative, lift.p_value) if lift.is_valid else (np.nan, np.nan)

    return Design(list(split.test_locations), split.mde, measure_lift)


def design_with_meridian(history: pd.DataFrame, locations: pd.DataFrame, seed: int) -> Design:
    """It runs on its defaults, including its seed."""
    import meridian_geox as geox

    def to_daily(orders):
        present = orders[orders.any(axis=1)].rename_axis(columns="location")
        return present.stack().rename("conversions").reset_index()

    settings = geox.DesignConfig(experiment_duration=dt.timedelta(days=TEST_DAYS))
    best, *_ = geox.run_design(to_daily(history), settings, geox.Constraints()).designs.values()

    def measure_lift(orders, start):
        end = orders.index[-1]
        plan = geox.AnalysisConfig(design=best, analysis_start_date=start, analysis_end_date=end)
        [result] = geox.analyze(to_daily(orders), plan).results.values()
        return result.percent_lift.point_estimate, result.lift.p_value

    [cell] = best.designs.values()
    return Design(list(cell.treatment_geos), cell.minimum_detectable_effect, measure_lift)


TOOLS = {
    "geoab": design_with_geoab,
    "geoab-auto": partial(design_with_geoab, method="auto"),
    "meridian-geox": design_with_meridian,
}


def read_panel(directory: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return orders as dates by location ids, and the locations that have any coordinates given."""
    as_text = {"dtype": {"location_id": str}}
    locations = pd.read_csv(directory / "locations.csv.gz", **as_text)
    locations = locations.dropna(subset=locations.columns.intersection(["latitude"]))
    daily = pd.read_csv(directory / "daily.csv.gz", parse_dates=["date"], **as_text)
    orders = daily.set_index(["date", "location_id"])["orders"].astype(float).unstack()
    period = orders.index.diff().min()
    return orders[locations["location_id"]].asfreq(period).fillna(0), locations


def count_rows(orders: pd.DataFrame, day_count: int) -> int:
    return day_count // (orders.index[1] - orders.index[0]).days


def iterate_cuts(
    orders: pd.DataFrame,
    history_days: int,
    location_count: int,
    cut_count: int,
    orders_per_day: float | None,
) -> Iterator[pd.DataFrame]:
    """Yield evenly spaced periods, each of random locations that trade when its history ends.

    With `orders_per_day`, each order is kept with the probability that gives that mean.
    """
    history_rows, test_rows = count_rows(orders, history_days), count_rows(orders, TEST_DAYS)
    row_count = history_rows + WINDOWS_PER_CUT * test_rows
    for cut_index, offset in enumerate(np.linspace(0, len(orders) - row_count, cut_count)):
        cut, rng = orders.iloc[int(offset) :].head(row_count), np.random.default_rng(cut_index)
        trading_ids = cut.columns[cut.head(history_rows).tail(test_rows).any()]
        sample_size = min(location_count, len(trading_ids))
        cut = cut[sorted(rng.choice(trading_ids, sample_size, replace=False))]
        if orders_per_day:
            daily_mean = cut.sum(axis=1).mean() * test_rows / TEST_DAYS
            cut[:] = rng.binomial(cut.round().astype(int), min(orders_per_day / daily_mean, 1))
        yield cut


def score_cut(tool: str, cut: pd.DataFrame, locations: pd.DataFrame, seed: int) -> Iterator[dict]:
    test_rows = count_rows(cut, TEST_DAYS)
    history_rows = len(cut) - WINDOWS_PER_CUT * test_rows
    started = time.process_time()
    design = TOOLS[tool](cut.head(history_rows), locations, seed)
    design_seconds = time.process_time() - started
    for stop in range(history_rows + test_rows, len(cut) + 1, test_rows):
        orders, start = cut.head(stop), cut.index[stop - test_rows]
        started = time.process_time()
        error, null_p_value = design.measure_lift(orders, start)
        cpu_seconds = design_seconds + time.process_time() - started
        is_treated = np.outer(orders.index >= start, orders.columns.isin(design.test_ids))
        lift, p_value = design.measure_lift(orders * (1 + design.mde * is_treated), start)
        yield {
            "seed": seed,
            "error": float(error),
            "is_false_alarm": bool(null_p_value < ALPHA),
            "is_detected": bool(p_value < ALPHA and lift > 0),
            "mde": float(design.mde),
            "cpu_seconds": cpu_seconds,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tool", choices=TOOLS)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--since", help="ignore earlier dates")
    parser.add_argument("--until", help="ignore later dates")
    parser.add_argument("--history-days", type=int, default=364)
    parser.add_argument("--locations", "--places", type=int, default=100)
    parser.add_argument("--cuts", type=int, default=15)
    parser.add_argument("--orders-per-day", type=float, help="thin the counts to this mean")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()

    orders, locations = read_panel(arguments.directory)
    orders = orders.loc[arguments.since : arguments.until]
    windows = pd.DataFrame(
        window
        for cut in iterate_cuts(
            orders,
            arguments.history_days,
            arguments.locations,
            arguments.cuts,
            arguments.orders_per_day,
        )
        for seed in range(arguments.seeds)
        for window in score_cut(arguments.tool, cut, locations, seed)
    )
    by_seed = windows.groupby("seed").agg(
        error=("error", lambda errors: np.sqrt((errors**2).mean())),
        false_alarms=("is_false_alarm", "mean"),
        power=("is_detected", "mean"),
        withheld=("error", lambda errors: errors.isna().mean()),
        mde=("mde", "median"),
        cpu_seconds=("cpu_seconds", "median"),
    )
    mean, errors = by_seed.mean(), by_seed["error"]
    print(
        f"{arguments.tool} on {arguments.directory.name}, mean of {len(by_seed)} seeds: "
        f"error {mean.error:.2%} ({errors.min():.2%} to {errors.max():.2%}), "
        f"false alarms {mean.false_alarms:.0%}, power {mean.power:.0%}, "
        f"withheld {mean.withheld:.0%}, median MDE {mean.mde:.1%}, CPU {mean.cpu_seconds:.2f} s"
    )


if __name__ == "__main__":
    main()
