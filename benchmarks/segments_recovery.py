"""Score the recovery of planted segments against log + StandardScaler + KMeans with the true K.

python -m benchmarks.segments_recovery [--seeds 5] [--customers 4000]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from geoab_tasks.segments import NoStructureWarning, fit_segments
from geoab_tasks.simulation.customers import (
    AS_OF,
    PLANTED_SCENARIOS,
    STRUCTURELESS_SCENARIOS,
    fit_baseline,
    list_category_columns,
    score_recovery,
)

FIRST_SEED = 100  # lower seeds were used to develop the method


def score_scenario(simulate, seed, customer_count):
    bookings, true_labels = simulate(np.random.default_rng(seed), customer_count)
    result = fit_segments(bookings, as_of=AS_OF, categories=list_category_columns(bookings))
    scores = {"has_structure": result.has_structure}
    if (true_k := true_labels.nunique()) > 1:
        segment_ids = result.assignments.set_index("user_id")["segment_id"]
        scores["has_true_k"] = float(result.k == true_k)
        scores["geoab_ari"] = score_recovery(true_labels, segment_ids)
        scores["baseline_ari"] = score_recovery(true_labels, fit_baseline(bookings, true_k))
        scores["at_least_baseline"] = float(scores["geoab_ari"] >= scores["baseline_ari"])
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--customers", type=int, default=4_000)
    args = parser.parse_args()
    warnings.simplefilter("ignore", NoStructureWarning)
    scores = pd.DataFrame(
        {"scenario": name} | score_scenario(simulate, seed, args.customers)
        for name, simulate in (PLANTED_SCENARIOS | STRUCTURELESS_SCENARIOS).items()
        for seed in range(FIRST_SEED, FIRST_SEED + args.seeds)
    )
    print(scores.groupby("scenario", sort=False).mean().round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
