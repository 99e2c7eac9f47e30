"""Regret on simulated shops, compared with mabwiser: python -m benchmarks.site_regret"""

import argparse
import time

import numpy as np
import pandas as pd
from mabwiser.mab import MAB, LearningPolicy
from sklearn.cluster import KMeans

from geoab_tasks import site
from geoab_tasks.simulation.visitors import GROUPS, ShopSimulator

SCENARIOS = {
    "group effects": {"slot_sizes": (6, 4, 3, 2), "shared_std": 0.1, "group_std": 0.2},
    "shared effects": {"slot_sizes": (6, 4, 3, 2), "shared_std": 0.2},
    "slots interact": {
        "slot_sizes": (6, 4, 3, 2),
        "shared_std": 0.1,
        "group_std": 0.1,
        "interaction_std": 0.12,
    },
    "one slot of 60": {"slot_sizes": (60,), "shared_std": 0.25, "group_std": 0.1},
    "rising demand": {
        "slot_sizes": (6, 4, 3, 2),
        "shared_std": 0.1,
        "group_std": 0.2,
        "growth": 1.015,
    },
}


class UniformBandit:
    def __init__(self, slots, seed):
        self.slots, self.rng = slots, np.random.default_rng(seed)

    def choose(self, visitors):
        return pd.DataFrame({s: self.rng.choice(v, len(visitors)) for s, v in self.slots.items()})

    def learn(self, visitors, pages, converted):
        pass


class MabwiserBandit(UniformBandit):
    """A Thompson bandit for each slot in each k-means cluster of the standardised features."""

    def __init__(self, slots, seed, cluster_count):
        super().__init__(slots, seed)
        self.kmeans = KMeans(cluster_count, n_init=10, random_state=seed)
        self.first_batch, self.bandits = None, {}

    def choose(self, visitors):
        pages = super().choose(visitors)
        if self.bandits:
            clusters = self.kmeans.predict(self._standardize_features(visitors))
            for (cluster, slot), bandit in self.bandits.items():
                sampled_values = bandit.predict(np.zeros((128, 1)))
                pages.loc[clusters == cluster, slot] = self.rng.choice(
                    sampled_values, sum(clusters == cluster)
                )
        return pages

    def learn(self, visitors, pages, converted):
        if self.first_batch is None:
            self.first_batch = pd.get_dummies(visitors, dtype=float)
            self.kmeans.fit(self._standardize_features(visitors))
        for cluster, cluster_pages in pages.groupby(
            self.kmeans.predict(self._standardize_features(visitors))
        ):
            for slot, values in self.slots.items():
                if (cluster, slot) not in self.bandits:
                    seed = int(self.rng.integers(1 << 30))
                    policy = LearningPolicy.ThompsonSampling()
                    self.bandits[cluster, slot] = MAB(values, policy, seed=seed)
                rewards = converted[cluster_pages.index].astype(int)
                self.bandits[cluster, slot].partial_fit(
                    cluster_pages[slot].to_numpy(object), rewards
                )

    def _standardize_features(self, visitors):
        points = pd.get_dummies(visitors, dtype=float).reindex(columns=self.first_batch.columns)
        return ((points - self.first_batch.mean()) / self.first_batch.std()).fillna(0)


BANDIT_FACTORIES = {
    "random": UniformBandit,
    "proportional": lambda slots, seed: site.Optimizer(slots, method="proportional", seed=seed),
    "mabwiser, pooled": lambda slots, seed: MabwiserBandit(slots, seed, 1),
    "mabwiser, clustered": lambda slots, seed: MabwiserBandit(slots, seed, len(GROUPS)),
    "thompson": lambda slots, seed: site.Optimizer(slots, seed=seed),
}


def measure_regret(create_bandit, seed, growth=1.0, **shop_options):
    shop = ShopSimulator(**shop_options, seed=seed)
    return shop.run_bandit(
        create_bandit(shop.slots, seed), 40, 4_000, demand=lambda batch_index: growth**batch_index
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument(
        "--tools", nargs="+", choices=BANDIT_FACTORIES, default=list(BANDIT_FACTORIES)
    )
    arguments = parser.parse_args()
    for name in arguments.tools:
        start, seeds = time.process_time(), range(arguments.seeds)
        means = {
            label: round(
                np.mean(
                    [measure_regret(BANDIT_FACTORIES[name], seed, **scenario) for seed in seeds]
                )
            )
            for label, scenario in SCENARIOS.items()
        }
        seconds = (time.process_time() - start) / len(seeds) / len(SCENARIOS)
        geometric_mean = np.exp(np.log(list(means.values())).mean())
        print(
            f"{name}: {means}, geometric mean {geometric_mean:.0f}, {seconds:.1f} CPU s per run",
            flush=True,
        )
