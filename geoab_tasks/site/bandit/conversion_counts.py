"""Visit and conversion counts by group, period and page: the model's sufficient statistics."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from geoab_tasks.site.arrays import Floats, Ints, find_unique_rows, sum_by_group
from geoab_tasks.site.bandit.pages import UNKNOWN_VALUE

MAX_ROWS = 50_000
MAX_PERIODS = 12
MIN_CONVERSIONS_PER_PERIOD = 200

_DerivedInts = Annotated[Ints, Field(exclude=True)]  # not stored; zeros by default


@dataclass(frozen=True)
class ConversionCounts:
    """An immutable table. It is stored by map node, so it stays valid after reclustering."""

    groups: Ints  # (rows,) node indices, or cluster labels after `remap_groups`
    periods: Ints  # (rows,) consecutive time periods, from 0
    pages: Ints  # (rows, slots) value codes
    visits: Floats  # (rows,)
    exposure: Floats  # (rows,) visits, weighted by the baseline multiplier at the time
    conversions: Floats  # (rows,)
    # (rows,) equal in rows that lacked the same slots and had the same values in removed slots.
    # Negative if one of those values was not the original, so that the page is not a current one.
    strata: _DerivedInts = field(default_factory=lambda: np.zeros(0, int))
    # (rows,) bit masks of the slots that did not exist, and are coded as their original.
    absent_slots: _DerivedInts = field(default_factory=lambda: np.zeros(0, int))

    def __post_init__(self) -> None:
        for name in ("strata", "absent_slots"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.zeros_like(self.groups))

    @classmethod
    def create_empty(cls, slot_count: int) -> "ConversionCounts":
        pages = np.zeros((0, slot_count), dtype=np.int64)
        return cls(pages[:, 0], pages[:, 0], pages, np.zeros(0), np.zeros(0), np.zeros(0))

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def latest_period(self) -> int:
        return int(self.periods.max(initial=0))

    @property
    def is_period_full(self) -> bool:
        """Whether the latest period has enough conversions for a new period to start."""
        threshold = max(MIN_CONVERSIONS_PER_PERIOD, self.conversions.sum() / (2 * MAX_PERIODS))
        return bool(self.conversions[self.periods == self.latest_period].sum() >= threshold)

    def has_slot(self, slot_index: int) -> NDArray[np.bool_]:
        """Return, per row, whether the slot existed at the visits and its value is known."""
        is_absent = self.absent_slots >> slot_index & 1
        return np.asarray((self.pages[:, slot_index] != UNKNOWN_VALUE) & (is_absent == 0))

    def add_counts(self, other: "ConversionCounts") -> "ConversionCounts":
        """Sum two tables. Above MAX_PERIODS, merge the adjacent periods with fewest conversions."""
        columns = zip(vars(self).values(), vars(other).values(), strict=True)
        combined = ConversionCounts(*(np.concatenate(pair) for pair in columns))
        periods = combined.periods
        if periods.max() == MAX_PERIODS:
            by_period = sum_by_group(periods, combined.conversions, MAX_PERIODS + 1)[:-1]
            smallest_pair = (by_period[:-1] + by_period[1:]).argmin()
            combined = replace(combined, periods=periods - (periods > smallest_pair))
        return combined.aggregate_by(combined.groups, combined.pages)

    def aggregate_by(self, groups: Ints, pages: Ints) -> "ConversionCounts":
        """Replace each row's group and page, and sum the rows that then have the same key."""
        row_keys = np.column_stack([groups, self.periods, self.strata, self.absent_slots, pages])
        keys, key_indices = find_unique_rows(row_keys)
        columns = (self.visits, self.exposure, self.conversions)
        visits, exposure, conversions = (
            sum_by_group(key_indices, column, len(keys)) for column in columns
        )
        groups, periods, strata, absent_slots = keys[:, :4].T
        return ConversionCounts(
            groups, periods, keys[:, 4:], visits, exposure, conversions, strata, absent_slots
        )

    def remap_groups(self, group_mapping: Ints) -> "ConversionCounts":
        """Move the counts of each group g to the group `group_mapping[g]`."""
        return self.aggregate_by(group_mapping[self.groups], self.pages)

    def compute_group_rates(self, group_count: int) -> Floats:
        """Return each group's conversion rate, with a prior of 5% that weighs 10 visits."""
        visits = sum_by_group(self.groups, self.visits, group_count)
        conversions = sum_by_group(self.groups, self.conversions, group_count)
        return (conversions + 0.5) / (visits + 10)

    def sum_by_page(self, pages: Ints, group_count: int) -> tuple[Floats, Floats]:
        """Return the visits and the conversions of `pages`, each (group_count, pages)."""
        _, page_indices = find_unique_rows(np.vstack([pages, self.pages]))
        totals = np.zeros((2, group_count, page_indices.max() + 1))
        for total, column in zip(totals, (self.visits, self.conversions), strict=True):
            np.add.at(total, (self.groups, page_indices[len(pages) :]), column * (self.strata >= 0))
        visits, conversions = totals[:, :, page_indices[: len(pages)]]
        return visits, conversions

    def limit_rows(
        self, node_labels: Ints, hits: Floats, rng: np.random.Generator
    ) -> "ConversionCounts":
        """Reduce a table by node to MAX_ROWS: merge nodes first, and drop rows only if needed."""
        if len(self) <= MAX_ROWS:
            return self
        is_member = node_labels == np.arange(node_labels.max() + 1)[:, None]
        largest_node = np.where(is_member, hits, -1).argmax(axis=1)[node_labels]
        # Move the rows with the fewest visits to their cluster's largest node.
        for quantile in (0.5, 0.75, 1):
            is_small = self.visits <= np.quantile(self.visits, quantile)
            groups = np.where(is_small, largest_node[self.groups], self.groups)
            merged = self.aggregate_by(groups, self.pages)
            if len(merged) <= MAX_ROWS:
                return merged
        # Rank by visits only: selecting on conversions would bias the rates.
        kept_rows = np.sort(np.argsort(-merged.visits - rng.random(len(merged)))[:MAX_ROWS])
        return ConversionCounts(*(column[kept_rows] for column in vars(merged).values()))
