"""How often the holdout lift is ever significant when pages have no effect and visitors return."""

import argparse

import numpy as np
import pandas as pd

from geoab_tasks import site
from geoab_tasks.site.arrays import sum_by_group
from geoab_tasks.site.traffic.monitor import BUCKET_COUNT

WEEKS, NEW_VISITORS_PER_WEEK, NEW_VISITOR_RATE, HOLDOUT_SHARE = 26, 1_000, 0.04, 0.1
COLUMNS = [arm + name for arm in ("", "holdout_") for name in ("visits", "conversions", "revenue")]
# The number of visitors who return every week, and the beta distribution of their rates.
SCENARIOS = {
    "no regular visitors": (0, (1, 1)),
    "100 regular visitors": (100, (0.5, 0.5)),
    "2,000 regular visitors": (2_000, (0.3, 2.0)),
    "10,000 regular visitors": (10_000, (0.1, 0.9)),
}


def sample_visitors(rates, rng):
    count = len(rates)
    is_holdout, buckets = rng.random(count) < HOLDOUT_SHARE, rng.integers(BUCKET_COUNT, size=count)
    return rates, is_holdout, buckets, rng.lognormal(3, 0.8, count)


def find_significance(regular_count, beta_parameters, seed):
    """Return whether each of three lifts was significant at any weekly look."""
    rng = np.random.default_rng(seed)
    regulars = sample_visitors(rng.beta(*beta_parameters, regular_count), rng)
    weeks, bucket_totals, is_significant = [], np.zeros((BUCKET_COUNT, 6)), np.zeros(3, dtype=bool)
    for _ in range(WEEKS):
        newcomers = sample_visitors(np.full(NEW_VISITORS_PER_WEEK, NEW_VISITOR_RATE), rng)
        rates, is_holdout, buckets, baskets = map(np.hstack, zip(regulars, newcomers, strict=True))
        converted = rng.random(len(rates)) < rates
        totals = np.column_stack([np.ones(len(rates)), converted, converted * baskets])
        totals = np.hstack([totals * ~is_holdout[:, None], totals * is_holdout[:, None]])
        weeks.append(totals.sum(axis=0))
        bucket_totals += sum_by_group(buckets, totals, BUCKET_COUNT)
        periods, visitors = (pd.DataFrame(rows, columns=COLUMNS) for rows in (weeks, bucket_totals))
        lifts = (
            site.measure_lift(periods),
            site.measure_lift(periods, visitors=visitors),
            site.measure_lift(periods, visitors=visitors, objective="revenue"),
        )
        is_significant |= [bool(lift and lift.is_significant) for lift in lifts]
    return is_significant


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=400)
    seeds = range(parser.parse_args().seeds)
    for label, scenario in SCENARIOS.items():
        shares = np.mean([find_significance(*scenario, seed) for seed in seeds], axis=0)
        print("{}: by visit {:.1%}, by visitor {:.1%}, revenue {:.1%}".format(label, *shares))
