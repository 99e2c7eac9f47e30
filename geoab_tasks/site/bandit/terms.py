"""The conversion model's design matrix, and the search for the best page given its coefficients.

log rate = the cluster's intercept
           + per slot, the value's shared, cluster and supercluster effects
           + per pair of slots, the interaction of their values
           + site-wide drift: one step at the start of each period
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import combinations
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from geoab_tasks.site.arrays import Floats, Ints, find_unique_rows
from geoab_tasks.site.bandit.conversion_counts import MAX_PERIODS, ConversionCounts

# Above either limit, the model has no interactions.
MAX_SLOT_PAIRS = 28
MAX_INTERACTION_TERMS = 600
MAX_ASCENT_SWEEPS = 5


class TermFamily(IntEnum):
    """Coefficients with a common prior scale. The values index the stored `prior_scales`."""

    SHARED = 0
    CLUSTER = 1
    INTERACTION = 2
    INTERCEPT = 3
    SUPERCLUSTER = 4
    DRIFT = 5


@dataclass(frozen=True)
class ModelTerms:
    """The index of each term in the coefficient vector.

    The order is: intercepts; blocks of value effects (one shared, one per cluster, one per
    supercluster); interactions; drift steps; stratum offsets.
    """

    cluster_count: Annotated[int, Field(alias="clusters")]
    superclusters: Annotated[tuple[int, ...], Field(alias="branches")]  # per cluster, or empty
    slot_sizes: Annotated[tuple[int, ...], Field(alias="sizes")]  # values per slot
    # Per slot: whether the counts contain UNKNOWN_VALUE, which then gets its own coefficient.
    has_unknown_value: Annotated[tuple[bool, ...], Field(alias="has_other")]
    stratum_count: int = 1  # Each stratum of the counts but 0 has an offset per cluster.

    @cached_property
    def _level_counts(self) -> Ints:
        return np.asarray(np.add(self.slot_sizes, self.has_unknown_value))

    @cached_property
    def _slot_offsets(self) -> Ints:
        """The offset of each slot within a block."""
        return np.asarray(self._level_counts.cumsum() - self._level_counts)

    @cached_property
    def _block_size(self) -> int:
        return int(self._level_counts.sum())

    @cached_property
    def _block_offsets(self) -> Ints:
        """(clusters, 2 or 3): the offsets of the shared, cluster and supercluster blocks."""
        blocks = [np.zeros(self.cluster_count, dtype=np.int64), 1 + np.arange(self.cluster_count)]
        if self.superclusters:
            blocks.append(1 + self.cluster_count + np.array(self.superclusters))
        return self.cluster_count + self._block_size * np.column_stack(blocks)

    @cached_property
    def _interactions(self) -> dict[tuple[int, int], Ints]:
        """For slots a < b, the coefficient indices, (levels of a, levels of b)."""
        levels = self._level_counts
        slot_pairs = list(combinations(np.flatnonzero(levels > 1).tolist(), 2))
        term_count = sum(self.slot_sizes[a] * self.slot_sizes[b] for a, b in slot_pairs)
        if len(slot_pairs) > MAX_SLOT_PAIRS or term_count > MAX_INTERACTION_TERMS:
            return {}
        tables, offset = {}, int(self._block_offsets.max()) + self._block_size
        for a, b in slot_pairs:
            table_size = levels[a] * levels[b]
            tables[a, b] = np.arange(offset, offset + table_size).reshape(levels[a], -1)
            offset += table_size
        return tables

    @cached_property
    def families(self) -> Ints:
        """The TermFamily of each coefficient."""
        sizes = {
            TermFamily.INTERCEPT: self.cluster_count,
            TermFamily.SHARED: self._block_size,
            TermFamily.CLUSTER: self._block_size * self.cluster_count,
            TermFamily.SUPERCLUSTER: self._block_size * len(set(self.superclusters)),
            TermFamily.INTERACTION: sum(table.size for table in self._interactions.values()),
            TermFamily.DRIFT: MAX_PERIODS - 1,
        }
        offsets = np.full((self.stratum_count - 1) * self.cluster_count, TermFamily.INTERCEPT)
        return np.concatenate([np.repeat(list(sizes), list(sizes.values())), offsets])

    def build_design(self, labels: Ints, pages: Ints) -> sparse.csr_array:
        """Return the 0/1 design, (rows, coefficients), of cluster `labels` and `pages`."""
        pages = pages % self._level_counts  # UNKNOWN_VALUE is the last level of its slot.
        effects = [
            block_offsets[:, None] + self._slot_offsets + pages
            for block_offsets in self._block_offsets[labels].T
        ]
        interactions = [
            table[pages[:, a], pages[:, b]] for (a, b), table in self._interactions.items()
        ]
        indices = np.column_stack([labels, *effects, *interactions])
        row_offsets = np.arange(len(indices) + 1) * indices.shape[1]
        shape = (len(indices), len(self.families))
        return sparse.csr_array((np.ones(indices.size), indices.ravel(), row_offsets), shape=shape)

    def build_design_with_drift(self, counts: ConversionCounts) -> sparse.csr_array:
        """Return the design of `counts` by cluster, with drift steps up to each row's period."""
        is_drift = self.families == TermFamily.DRIFT
        steps = np.cumsum(is_drift)
        by_period = sparse.csr_array(is_drift & (steps <= np.arange(MAX_PERIODS)[:, None]))
        design = self.build_design(counts.groups, counts.pages) + by_period[counts.periods]
        strata = counts.strata % self.stratum_count
        rows = np.flatnonzero(strata)
        columns = len(self.families) - strata[rows] * self.cluster_count + counts.groups[rows]
        return design + sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=design.shape)

    def build_mean_design_row(self, label: int) -> Floats:
        """Return the expected design row of a uniformly random page in cluster `label`."""
        shares = [
            (np.arange(level_count) < size) / size
            for size, level_count in zip(self.slot_sizes, self._level_counts, strict=True)
        ]
        row = np.zeros(len(self.families))
        row[label] = 1
        for offset in self._block_offsets[label]:
            row[offset : offset + self._block_size] = np.concatenate(shares)
        for (a, b), table in self._interactions.items():
            row[table] = np.outer(shares[a], shares[b])
        return row

    def add_bonuses(self, draws: Floats, label: int, bonuses: list[Floats]) -> Floats:
        """Return `draws` with `bonuses[slot][value]` added to the effects of cluster `label`."""
        adjusted = draws.copy()
        offsets = self._block_offsets[label, 1] + self._slot_offsets
        for offset, bonus in zip(offsets, bonuses, strict=True):
            adjusted[:, offset : offset + len(bonus)] += bonus
        return adjusted

    def find_best_pages(self, draws: Floats, label: int) -> Ints:
        """Return the best page of cluster `label` for each coefficient vector: (draws, slots).

        Without interactions the result is exact. With them, each draw runs coordinate ascent over
        the slots, and then selects its best page among the local optima of all draws.
        """
        effect_indices = self._block_offsets[label, :, None] + np.arange(self._block_size)
        effects = draws[:, effect_indices].sum(axis=1)
        main_effects = [
            effects[:, offset : offset + size]
            for offset, size in zip(self._slot_offsets, self.slot_sizes, strict=True)
        ]
        # Per slot: (other slot, effects of shape (draws, other slot's values, this slot's values)).
        interactions: list[list[tuple[int, Floats]]] = [[] for _ in self.slot_sizes]
        for (a, b), table in self._interactions.items():
            joint = draws[:, table[: self.slot_sizes[a], : self.slot_sizes[b]]]
            interactions[a].append((b, joint.transpose(0, 2, 1)))
            interactions[b].append((a, joint))

        rows = np.arange(len(draws))
        pages = np.column_stack(
            [
                sum((joint.mean(axis=1) for _, joint in pairs), main_effect).argmax(axis=1)
                for main_effect, pairs in zip(main_effects, interactions, strict=True)
            ]
        )
        for _ in range(MAX_ASCENT_SWEEPS):
            previous_pages = pages.copy()
            for slot, pairs in enumerate(interactions):
                conditional = (joint[rows, pages[:, other_slot]] for other_slot, joint in pairs)
                pages[:, slot] = sum(conditional, main_effects[slot]).argmax(axis=1)
            if np.array_equal(pages, previous_pages):
                break
        if not self._interactions:
            return pages
        local_optima, _ = find_unique_rows(pages)
        log_rates = self.build_design(np.full(len(local_optima), label), local_optima) @ draws.T
        return np.asarray(local_optima[log_rates.argmax(axis=0)])
