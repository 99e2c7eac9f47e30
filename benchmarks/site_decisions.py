"""Errors of the decisions on slot values: python -m benchmarks.site_decisions DATA_DIRECTORY"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from geoab_tasks.simulation.decision_scoring import iterate_log_scores, iterate_shop_scores
from geoab_tasks.simulation.log_replay import read_visit_log
from geoab_tasks.simulation.visitors import ShopSimulator

BATCH_SIZES = [2_500] * 4 + [5_000] * 6 + [10_000] * 4 + [20_000] * 4
HILLSTROM_VARIANTS = ["No E-Mail", "Mens E-Mail", "Womens E-Mail"]
SHOPS = {
    "no effects": {},
    "no effects, rising demand": {},
    "shared effects": {"shared_std": 0.25, "group_std": 0.1},
    "effects by group": {"shared_std": 0.1, "group_std": 0.2, "interaction_std": 0.03},
    "one value helps the smallest group only": {},
    "one slot of 40": {"slot_sizes": (40,), "shared_std": 0.25, "group_std": 0.1},
}
FORECAST_MAX_VISITS = 40_000  # so that a forecast of up to 3 times the visits can be checked


def iterate_scores(scenario, seed, log):
    if scenario == "Hillstrom":
        return iterate_log_scores(log, HILLSTROM_VARIANTS, 10, seed=seed)
    shop = ShopSimulator(**{"slot_sizes": (4, 3)} | SHOPS[scenario], seed=seed)
    if "smallest group" in scenario:
        shop.rates[:, 1] *= np.array([[0.7], [0.7], [1.2]])
    return iterate_shop_scores(shop, BATCH_SIZES, seed=seed, growth=1.03 ** ("rising" in scenario))


def summarize_errors(scores):
    """Return the errors at any look, and the decisions at the last one."""
    flags = ["is_best", "is_false_drop", "is_false_keep", "is_miss", "is_cluster_miss"]
    values = scores.groupby(["seed", "slot", "value", "is_original"])[flags].any()
    tested = values.xs(False, level="is_original")
    last = scores[scores["total_visits"] == scores.groupby("seed")["total_visits"].transform("max")]
    last = last[~last["is_original"]]
    is_kept = last["decision"][last["is_best"]] == "keep"
    is_dropped = last["decision"][~last["is_best"]] == "drop"
    return (
        f"{values['is_false_drop'].sum()} of {values['is_best'].sum()} best values dropped; "
        f"{values['is_false_keep'].groupby('seed').any().sum()} runs kept a useless value; "
        f"intervals always covered {1 - tested['is_miss'].mean():.1%} overall and "
        f"{1 - tested['is_cluster_miss'].mean():.1%} in all clusters; at the end "
        f"{is_kept.sum()} of {len(is_kept)} best values are kept and "
        f"{is_dropped.sum()} of {len(is_dropped)} others dropped"
    )


def summarize_forecasts(scores):
    """Return the share of open values that were decided within multiples of their forecast."""
    rows, horizon = [], scores["total_visits"].max()
    for _, looks in scores[~scores["is_original"]].groupby(["scenario", "seed", "slot", "value"]):
        decided_at = looks.loc[looks["decision"] != "open", "total_visits"]
        for look in looks[looks["total_visits"] <= FORECAST_MAX_VISITS].dropna().itertuples():
            later = decided_at[decided_at > look.total_visits].tolist()
            actual = min(later, default=np.inf) - look.total_visits
            rows.append((look.visits_needed, actual, horizon - look.total_visits))
    forecast, actual, remaining = np.transpose(rows)
    is_checkable = 3 * forecast <= remaining
    shares = [np.mean(actual[is_checkable] <= x * forecast[is_checkable]) for x in (1 / 3, 1, 3)]
    infinite = actual[np.isinf(forecast)]
    return (
        f"Of {is_checkable.sum()} forecasts, {', '.join(f'{share:.0%}' for share in shares)} were "
        f"decided within 1/3, 1 and 3 times the forecast. Of {len(infinite)} infinite ones, "
        f"{np.isfinite(infinite).mean():.0%} were decided by the end."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--seeds", type=int, default=12)
    arguments = parser.parse_args()
    hillstrom, frames = read_visit_log(arguments.data_directory, "hillstrom"), []
    for name in [*SHOPS, "Hillstrom"]:
        frames.append(
            pd.concat(
                look.assign(scenario=name, seed=seed)
                for seed in range(arguments.seeds)
                for look in iterate_scores(name, seed, hillstrom)
            ).reset_index(drop=True)
        )
        print(f"{name}: {summarize_errors(frames[-1])}", flush=True)
    print(summarize_forecasts(pd.concat(frames[:-1])))
