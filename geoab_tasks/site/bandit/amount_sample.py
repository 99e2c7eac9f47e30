"""The amounts of single conversions. They are stored uncapped, as the cap depends on later ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.site.arrays import Floats, Ints, find_unique_rows

MAX_AMOUNTS = 50_000
MAX_MAGNITUDE = 1e100  # Ratios of amounts within this factor of 1 cannot overflow.


@dataclass(frozen=True)
class AmountSample:
    """An immutable table with one row per conversion that has an amount, oldest first."""

    batches: Ints  # (rows,) increases with each call of `add_amounts`
    nodes: Ints  # (rows,) node indices
    pages: Ints  # (rows, slots) value codes
    amounts: Floats  # (rows,) finite and non-negative

    @classmethod
    def create_empty(cls, slot_count: int) -> "AmountSample":
        pages = np.zeros((0, slot_count), dtype=np.int64)
        return cls(pages[:, 0], pages[:, 0], pages, np.zeros(0))

    def add_amounts(
        self, nodes: Ints, pages: Ints, amounts: Floats, rng: np.random.Generator
    ) -> "AmountSample":
        """Append the rows that have a usable amount, and subsample to MAX_AMOUNTS rows."""
        has_amount = (amounts >= 0) & (amounts <= MAX_MAGNITUDE)
        amounts = np.where(amounts < 1 / MAX_MAGNITUDE, 0, amounts)
        batch = np.full(has_amount.sum(), self.batches.max(initial=-1) + 1)
        batches = np.concatenate([self.batches, batch])
        nodes = np.concatenate([self.nodes, nodes[has_amount]])
        pages = np.vstack([self.pages, pages[has_amount]])
        amounts = np.concatenate([self.amounts, amounts[has_amount]])
        if len(amounts) <= MAX_AMOUNTS:
            return AmountSample(batches, nodes, pages, amounts)
        # Subsample the most frequent pages, so that a losing page keeps the amounts it lost by.
        shuffled = rng.permutation(len(amounts))
        page_indices = find_unique_rows(pages[shuffled])[1]
        ranks = pd.Series(page_indices).groupby(page_indices).cumcount().to_numpy()
        kept_rows = np.sort(shuffled[np.argsort(ranks, kind="stable")[:MAX_AMOUNTS]])
        return AmountSample(
            batches[kept_rows], nodes[kept_rows], pages[kept_rows], amounts[kept_rows]
        )
