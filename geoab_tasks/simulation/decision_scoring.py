"""Compares the decisions and intervals of `Optimizer.findings()` with known true rates."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from geoab_tasks.simulation.visitors import ShopSimulator
from geoab_tasks.site import Findings, Optimizer
from geoab_tasks.site.arrays import Floats, Ints

_TOLERANCE = 1e-9
_SAMPLE_SIZE = 2_000  # visitors, to estimate each cluster's mix of latent groups


def iterate_shop_scores(
    shop: ShopSimulator, batch_sizes: Sequence[int], *, seed: int = 0, growth: float = 1.0
) -> Iterator[pd.DataFrame]:
    """Run the bandit, and score a look after each batch. Demand grows by `growth` per batch."""
    optimizer = Optimizer(shop.slots, seed=seed)
    for index, batch_size in enumerate(batch_sizes):
        groups, visitors = shop.sample_visitors(batch_size)
        pages = optimizer.choose(visitors)
        rates = growth**index * shop.get_rates(groups, pages)
        optimizer.learn(visitors, pages, shop.rng.random(batch_size) < rates)
        findings, (groups, visitors) = optimizer.findings(), shop.sample_visitors(_SAMPLE_SIZE)
        clusters = _predict_clusters(optimizer, visitors)
        true_rates = [
            shop.rates[groups[clusters == cluster_id]].mean(axis=0)
            for cluster_id in findings.clusters["cluster_id"]
        ]
        yield score_decisions(findings, np.array(true_rates))


def iterate_log_scores(
    log: pd.DataFrame, variants: Sequence[str], look_count: int, *, seed: int = 0
) -> Iterator[pd.DataFrame]:
    """Run the bandit on resampled rows of a uniformly assigned log, whose own rates are the truth.

    A row is used if the policy chooses its variant. `variants` lists the original first.
    """
    rng, optimizer = np.random.default_rng(seed), Optimizer({"variant": variants}, seed=seed)
    features = log.drop(columns=["visit_id", "variant", "converted"])
    for _ in range(look_count):
        rows = rng.integers(len(log), size=4_000 * len(variants))
        chosen = optimizer.choose(features.iloc[rows])["variant"]
        rows = rows[chosen.to_numpy() == log["variant"].iloc[rows].to_numpy()]
        optimizer.learn(
            features.iloc[rows], log[["variant"]].iloc[rows], log["converted"].iloc[rows]
        )
        rates = log.groupby([_predict_clusters(optimizer, features), "variant"])["converted"].mean()
        yield score_decisions(optimizer.findings(), rates.unstack()[list(variants)].to_numpy())


def score_decisions(findings: Findings, true_rates: Floats) -> pd.DataFrame:
    """Add each value's errors to `findings.decisions`. `true_rates` is (clusters, *slot_sizes).

    A value that only ties with the original is not best, and is not a gain.
    """
    clusters, frames = findings.clusters, []
    slots = dict(iter(findings.decisions.groupby("slot", sort=False)))
    best_pages = [
        [rows["value"].tolist().index(page[slot]) for slot, rows in slots.items()]
        for page in clusters["page"]
    ]
    for axis, (slot, rows) in enumerate(slots.items()):
        rates = np.array(
            [
                true_rates[label, *page[:axis], :, *page[axis + 1 :]]
                for label, page in enumerate(best_pages)
            ]
        )
        effects, overall = rates / rates[:, :1] - 1, clusters["share"].to_numpy() @ rates
        maxima = np.moveaxis(true_rates, axis + 1, 1).reshape(*rates.shape, -1).max(axis=2)
        is_original = rows["is_original"].to_numpy()
        is_best = maxima >= maxima.max(axis=1, keepdims=True) - _TOLERANCE
        is_best = (is_best & ((maxima > maxima[:, :1] + _TOLERANCE) | is_original)).any(axis=0)
        is_gain = (effects > _TOLERANCE).any(axis=0) | is_original
        cluster_misses = _is_outside(
            effects.ravel(), findings.values[findings.values["slot"] == slot]
        )
        scores = rows.assign(
            total_visits=clusters["visits"].sum(),
            is_best=is_best,
            is_false_drop=(rows["decision"] == "drop") & is_best,
            is_false_keep=(rows["decision"] == "keep") & ~is_gain,
            is_miss=_is_outside(overall / overall[0] - 1, rows),
            is_cluster_miss=cluster_misses.reshape(effects.shape).any(axis=0),
        )
        frames.append(scores)
    return pd.concat(frames)


def _is_outside(effects: Floats, rows: pd.DataFrame) -> np.ndarray:
    is_below, is_above = effects < rows["effect_low"], effects > rows["effect_high"]
    return np.asarray(is_below | is_above)


def _predict_clusters(optimizer: Optimizer, visitors: pd.DataFrame) -> Ints:
    # Policy.predict_cluster takes one visitor, which is too slow for a whole log.
    return optimizer._state.clustering.predict_clusters(visitors)
