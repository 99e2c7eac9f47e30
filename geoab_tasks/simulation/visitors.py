"""Visitors from latent groups, and a shop with known conversion rates for scoring a bandit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from geoab_tasks.site.arrays import Floats, Ints


@dataclass(frozen=True)
class VisitorGroup:
    share: float  # of all visitors
    mean_hour: int  # local time of the visit


def sample_groups(
    groups: Sequence[VisitorGroup], visitor_count: int, rng: np.random.Generator
) -> Ints:
    """Return each visitor's index into `groups`."""
    return rng.choice(len(groups), visitor_count, p=[group.share for group in groups])


def sample_hours(
    groups: Sequence[VisitorGroup], group_indices: Ints, rng: np.random.Generator, *, std: float
) -> Floats:
    """Return each visitor's hour, normal around the group's mean and not limited to [0, 24)."""
    return rng.normal(np.array([group.mean_hour for group in groups])[group_indices], std)


# Commuters on phones, returning customers with large baskets, and first visits from a campaign.
GROUPS = (VisitorGroup(0.5, 8), VisitorGroup(0.3, 14), VisitorGroup(0.2, 20))
# The following have one entry per group.
_DEVICE_SHARES = {
    "mobile": [0.96, 0.03, 0.50],
    "desktop": [0.02, 0.95, 0.45],
    "tablet": [0.02, 0.02, 0.05],
}
_SOURCE_SHARES = {
    "search": [0.90, 0.05, 0.02],
    "direct": [0.08, 0.93, 0.02],
    "ad": [0.02, 0.02, 0.96],
}
_MEDIAN_LAST_BASKETS = np.array([20, 90, np.nan])


class Bandit(Protocol):
    """The part of `site.Optimizer` that a simulation calls."""

    def choose(self, visitors: pd.DataFrame) -> pd.DataFrame: ...

    def learn(self, visitors: pd.DataFrame, pages: pd.DataFrame, converted: ArrayLike) -> None: ...


class ShopSimulator:
    """A shop with random page effects on the logit of each group's conversion rate.

    Args:
        slot_sizes: The number of values of each slot.
        shared_std: The standard deviation of a value's effect on all groups, in logits.
        group_std: The same for a value's effect on one group.
        interaction_std: The same for a pair of values from two slots.
        base_rate: The conversion rate at a zero effect.
        seed: The seed of the effects, the visitors and their conversions.

    Attributes:
        slots: The `slots` argument of `site.Optimizer`.
        rates: The true conversion rates, (groups, *slot_sizes). A caller may overwrite them.
    """

    def __init__(
        self,
        slot_sizes: Sequence[int],
        *,
        shared_std: float = 0.0,
        group_std: float = 0.0,
        interaction_std: float = 0.0,
        base_rate: float = 0.04,
        seed: int = 0,
    ) -> None:
        self.rng = rng = np.random.default_rng([seed, 77])
        self.slots = {
            f"slot{slot}": [f"v{value}" for value in range(size)]
            for slot, size in enumerate(slot_sizes)
        }
        grid = np.indices(slot_sizes)
        effects = np.zeros((len(GROUPS), *slot_sizes))
        for size, codes in zip(slot_sizes, grid, strict=True):
            shared_effects = rng.normal(0, shared_std, size)
            effects += (shared_effects + rng.normal(0, group_std, (len(GROUPS), size)))[:, codes]
        for a, b in combinations(range(len(slot_sizes)), 2):
            interactions = rng.normal(0, interaction_std, (slot_sizes[a], slot_sizes[b]))
            effects += interactions[grid[a], grid[b]]
        effects -= effects.mean(axis=tuple(range(1, effects.ndim)), keepdims=True)
        self.rates: Floats = expit(logit(base_rate) + effects)

    def sample_visitors(self, visitor_count: int) -> tuple[Ints, pd.DataFrame]:
        """Return the visitors' latent groups and their features. `language` is pure noise."""
        rng = self.rng
        groups = sample_groups(GROUPS, visitor_count, rng)
        features = {
            "device": self._sample_categories(_DEVICE_SHARES, groups),
            "source": self._sample_categories(_SOURCE_SHARES, groups),
            "hour": sample_hours(GROUPS, groups, rng, std=3).round().clip(0, 23),
            "last_basket": _MEDIAN_LAST_BASKETS[groups] * rng.lognormal(0, 0.5, visitor_count),
            "language": rng.choice(["fi", "sv", "en"], visitor_count, p=[0.8, 0.05, 0.15]),
        }
        return groups, pd.DataFrame(features)

    def get_rates(self, groups: Ints, pages: pd.DataFrame) -> Floats:
        """Return the true conversion rate of each visitor's group on their page."""
        codes = [pd.Index(values).get_indexer(pages[slot]) for slot, values in self.slots.items()]
        return np.asarray(self.rates[groups, *codes])

    def run_bandit(
        self,
        bandit: Bandit,
        batch_count: int,
        batch_size: int = 2_000,
        *,
        demand: Callable[[int], float] = lambda batch_index: 1.0,
    ) -> float:
        """Let `bandit` choose and learn, batch by batch. `demand` multiplies a batch's rates.

        Return the regret: the expected conversions lost relative to each group's best page.
        """
        best_rates, regret = self.rates.reshape(len(GROUPS), -1).max(axis=1), 0.0
        for batch_index in range(batch_count):
            groups, visitors = self.sample_visitors(batch_size)
            pages = bandit.choose(visitors)
            rates, multiplier = self.get_rates(groups, pages), demand(batch_index)
            bandit.learn(visitors, pages, self.rng.random(batch_size) < multiplier * rates)
            regret += multiplier * (best_rates[groups] - rates).sum()
        return regret

    def _sample_categories(self, shares: dict[str, list[float]], groups: Ints) -> NDArray[np.str_]:
        cumulative_shares = np.cumsum(list(shares.values()), axis=0)[:-1, groups]
        codes = (self.rng.random(len(groups)) > cumulative_shares).sum(axis=0)
        return np.asarray(np.array(list(shares))[codes])
