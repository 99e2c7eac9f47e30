"""The rate of false winners on simulated shops: python -m benchmarks.site_winners"""

import argparse

import numpy as np
import pandas as pd

from geoab_tasks import site
from geoab_tasks.simulation.visitors import ShopSimulator
from geoab_tasks.site.bandit.findings import MAX_WINNER_REGRET

LOOK_COUNT, BATCHES_PER_LOOK, BATCH_SIZE = 5, 4, 4_000
WITH_EFFECTS = {"slot_sizes": (4, 3), "shared_std": 0.25, "group_std": 0.1}
# The simulator's options, and the demand multiplier as a function of the batch index.
SCENARIOS = {
    "no effects": ({"slot_sizes": (4, 3)}, lambda batch: 1),
    "no effects, one slot of 40": ({"slot_sizes": (40,)}, lambda batch: 1),
    "no effects, demand doubles": ({"slot_sizes": (4, 3)}, lambda batch: 1 + (batch >= 8)),
    "no effects, rising demand": ({"slot_sizes": (4, 3)}, lambda batch: 1.03**batch),
    "real effects": (WITH_EFFECTS, lambda batch: 1),
    "real effects, rising demand": (WITH_EFFECTS, lambda batch: 1.03**batch),
}


def iterate_false_winner_flags(shop, demand, seed):
    """Yield, for each winner declared at any look, whether it is false."""
    optimizer = site.Optimizer(shop.slots, seed=seed)
    for first_batch in range(0, LOOK_COUNT * BATCHES_PER_LOOK, BATCHES_PER_LOOK):
        shop.run_bandit(
            optimizer,
            BATCHES_PER_LOOK,
            BATCH_SIZE,
            demand=lambda batch, offset=first_batch: demand(offset + batch),
        )
        groups, visitors = shop.sample_visitors(2_000)
        winners = optimizer.findings().clusters.query("is_winner")
        if winners.empty:
            continue
        clusters = np.array([*map(optimizer.policy().predict_cluster, visitors.to_dict("records"))])
        for cluster in winners.itertuples():
            members = groups[clusters == cluster.cluster_id]
            rates = shop.rates[members].mean(axis=0)
            pages = pd.DataFrame([cluster.page] * len(members))
            winner_rate = shop.get_rates(members, pages).mean()
            has_no_lift = winner_rate <= rates.mean() + 1e-9
            yield has_no_lift or winner_rate < (1 - MAX_WINNER_REGRET) * rates.max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    seeds = range(parser.parse_args().seeds)
    for label, (shop_options, demand) in SCENARIOS.items():
        runs = [
            list(iterate_false_winner_flags(ShopSimulator(**shop_options, seed=seed), demand, seed))
            for seed in seeds
        ]
        print(
            f"{label}: {sum(map(bool, runs))} of {len(runs)} shops declared a winner; "
            f"{sum(map(sum, runs))} of {sum(map(len, runs))} winners were false",
            flush=True,
        )
