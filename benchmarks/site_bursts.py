"""How much one hour of bots lowers the served pages' true conversion rate, on simulated shops."""

import argparse
import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks import site
from geoab_tasks.site.traffic.groups import VisitGroups
from geoab_tasks.site.traffic.monitor import BUCKET_COUNT, TrafficMonitor
from geoab_tasks.site.traffic.screening import PERSISTENCE_HOURS

SLOTS = {f"slot{slot}": ["a", "b", "c"] for slot in range(3)}
CATEGORIES = {
    "device": ["mobile", "desktop", "tablet"],
    "referrer": ["social", "search", "direct"],
    "campaign": ["sale", "none", "mail"],
}
HOURS, HOURLY_VISITS = 48, 500


@dataclass(frozen=True)
class Burst:
    size: int
    is_identical: bool  # Otherwise the bots have the features of real visitors.
    rate: float
    is_targeted: bool = False  # Converts only on the worst value of the first slot.


BURSTS = {
    "1,500 identical, all convert": Burst(1_500, True, 1.0),
    "150 identical, all convert": Burst(150, True, 1.0),
    "1,500 identical, none converts": Burst(1_500, True, 0.0),
    "1,500 identical, on one value": Burst(1_500, True, 1.0, True),
    "1,500 like visitors, all convert": Burst(1_500, False, 1.0),
    "1,500 like visitors, on one value": Burst(1_500, False, 1.0, True),
    "20,000 like visitors, 25% on one value": Burst(20_000, False, 0.25, True),
}


class Shop:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.effects = self.rng.normal(0, 0.2, (3, 3)) + self.rng.normal(0, 0.2, (3, 3, 3))
        self.optimizer = site.Optimizer(SLOTS, seed=seed)
        self.monitor = TrafficMonitor(PERSISTENCE_HOURS)

    def sample_visitors(self, count):
        groups = self.rng.choice(3, count, p=[0.45, 0.33, 0.22])
        features = {
            name: np.array(values)[
                np.where(self.rng.random(count) < 0.1, self.rng.integers(3, size=count), groups)
            ]
            for name, values in CATEGORIES.items()
        }
        return groups, pd.DataFrame(features)

    def compute_rates(self, groups, pages):
        codes = np.searchsorted(["a", "b", "c"], pages.to_numpy(str))
        return 0.06 * np.exp(self.effects[groups[:, None], np.arange(3), codes].sum(axis=1))

    def run_hour(self, burst=None, is_screened=True):
        groups, visitors = self.sample_visitors(HOURLY_VISITS + (burst.size if burst else 0))
        if burst and burst.is_identical:
            visitors.iloc[HOURLY_VISITS:] = ["desktop", "direct", "none"]
        pages = self.optimizer.choose(visitors)
        rates = self.compute_rates(groups, pages)
        if burst:
            worst_value = "abc"[self.effects[:, 0].mean(axis=0).argmin()]
            is_hit = (pages["slot0"] == worst_value) | (not burst.is_targeted)
            rates[HOURLY_VISITS:] = burst.rate * is_hit[HOURLY_VISITS:]
        converted = self.rng.random(len(rates)) < rates
        is_kept = np.ones(len(rates), dtype=bool)
        if is_screened:
            self.monitor, anomalies = self.monitor.screen_period(
                VisitGroups.from_frames(visitors, pages),
                converted,
                is_kept,
                self.rng.integers(BUCKET_COUNT, size=len(rates)),
            )
            is_kept = ~np.any([~is_kept, *(anomaly.mask for anomaly in anomalies)], axis=0)
        self.optimizer.update_map(visitors[is_kept])
        self.optimizer.recluster()
        self.optimizer.update_variants(visitors[is_kept], pages[is_kept], converted[is_kept])

    def measure_rate_after(self, burst, is_screened):
        """Return the policy's true conversion rate after one more hour of a copy of the shop."""
        shop = copy.copy(self)
        shop.optimizer, shop.rng = copy.copy(self.optimizer), copy.deepcopy(self.rng)
        groups, visitors = shop.sample_visitors(20_000)
        shop.run_hour(burst, is_screened)
        return shop.compute_rates(groups, shop.optimizer.choose(visitors)).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    rows = []
    for seed in range(parser.parse_args().seeds):
        shop = Shop(seed)
        for _ in range(HOURS):
            shop.run_hour()
        clean_rate = shop.measure_rate_after(None, True)
        for name, burst in BURSTS.items():
            for is_screened in False, True:
                loss = 1 - shop.measure_rate_after(burst, is_screened) / clean_rate
                rows.append((name, "screened" if is_screened else "unscreened", 100 * loss))
    losses = pd.DataFrame(rows, columns=["burst", "traffic", "loss"])
    table = losses.pivot_table("loss", "burst", "traffic", ["mean", "max"], sort=False)
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
