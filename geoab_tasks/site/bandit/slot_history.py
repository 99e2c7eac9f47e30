"""The slots and values that visits are recorded with, removed ones included, so edits lose none."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geoab_tasks.site.arrays import Floats, Ints, find_unique_rows, sum_by_group
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.site.bandit.pages import ABSENT_CODE, ABSENT_SLOT, UNKNOWN_VALUE, PageSpace

# The most recently removed are kept.
MAX_REMOVED_SLOTS = 20
MAX_REMOVED_VALUES = 100  # per slot
MAX_RENAMES = 100
MAX_STRATA = 8  # of each sign; the smallest are merged


@dataclass(frozen=True)
class SlotHistory:
    """Converts between recorded codes, which index `recorded`, and codes of `current`."""

    current: PageSpace
    recorded: PageSpace  # `current`, with removed slots and values appended, latest first
    renames: tuple[tuple[str, str], ...] = ()  # (former name, current name), latest first

    def with_space(self, space: PageSpace) -> "SlotHistory":
        """Make `space` current."""
        return replace(self, current=space, recorded=space)._append_removed(self.recorded)

    def rename_slots(self, renamed: Mapping[str, str]) -> "SlotHistory":
        """Rename slots without changing any code. A slot that loses its name gets a suffix."""
        names = {old: new for old, new in renamed.items() if old in self.recorded.slots}
        for slot in self.recorded.slots:
            if slot in names.values() and slot not in names:
                name = slot
                while name in (*self.recorded.slots, *names.values()):
                    name += " (replaced)"
                names[slot] = name
        current, recorded = (
            replace(space, slots=tuple(names.get(slot, slot) for slot in space.slots))
            for space in (self.current, self.recorded)
        )
        earlier = [(old, names.get(new, new)) for old, new in self.renames if old not in renamed]
        return SlotHistory(current, recorded, (*renamed.items(), *earlier)[:MAX_RENAMES])

    def resolve_renames(self, pages: pd.DataFrame) -> pd.DataFrame:
        """Move the values in each column with a slot's former name to the slot's column."""
        for old, new in self.renames:
            if old in pages and old not in self.recorded.slots:
                values = pages[old].to_numpy(object)
                if new in pages:
                    is_unset = pages[old].isna() | pages[old].isin([ABSENT_SLOT])
                    values = np.where(is_unset, pages[new].to_numpy(object), values)
                pages = pages.drop(columns=old)
                pages[new] = values
        return pages

    def with_pages(self, pages: pd.DataFrame) -> "SlotHistory":
        """Record the values and slots in `pages` that were removed before the optimizer saw them.

        An extra column is a slot only if it has ORIGINAL or ABSENT_SLOT, so ids are never stored.
        """
        seen = {}
        for slot, column in pages.items():
            values = [value for value in column.unique() if isinstance(value, str)]
            if slot not in self.recorded.slots:
                if not (isinstance(slot, str) and {ORIGINAL, ABSENT_SLOT} & {*values}):
                    continue
                values.insert(0, ORIGINAL)
            seen[str(slot)] = tuple(str(value) for value in values if value != ABSENT_SLOT)
        return self._append_removed(PageSpace(tuple(seen), tuple(seen.values())))

    def recode_pages(self, codes: Ints, previous: "SlotHistory") -> Ints:
        """Convert recorded codes of `previous`, whose slots have the same names."""
        recoded = self.recorded.recode_pages(codes, previous.recorded)
        is_evicted = [slot not in self.recorded.slots for slot in previous.recorded.slots]
        # Such a page could no longer be told from a current one.
        recoded[previous._mark_changed_slots(codes)[:, is_evicted].any(axis=1)] = UNKNOWN_VALUE
        return recoded

    def project_pages(self, codes: Ints) -> Ints:
        """Convert recorded codes to current ones. An absent slot showed ORIGINAL, if it has one."""
        sizes = self.current.slot_sizes
        codes = np.where(codes == ABSENT_CODE, self._original_codes, codes)[:, : len(sizes)]
        return np.where(codes < sizes, codes, UNKNOWN_VALUE)

    def project_counts(self, counts: ConversionCounts) -> ConversionCounts:
        """Convert counts with recorded codes to counts with current codes, and their strata."""
        return replace(
            counts,
            pages=self.project_pages(counts.pages),
            strata=self._number_strata(counts.pages, counts.visits),
            absent_slots=self._build_absence_masks(counts.pages),
        )

    def assign_strata(self, codes: Ints, counts: ConversionCounts) -> Ints:
        """Return the stratum that each recorded page has in `counts`, or 0 if they lack it."""
        visits = np.pad(counts.visits, (0, len(codes)))
        return self._number_strata(np.vstack([counts.pages, codes]), visits)[len(counts) :]

    def _number_strata(self, codes: Ints, visits: Floats) -> Ints:
        """Group pages by their absent slots and their removed slots' values, most visits first."""
        slot_count = len(self.current.slots)
        is_changed = self._mark_changed_slots(codes)[:, slot_count:]
        removed_codes = np.where(is_changed, codes[:, slot_count:], ABSENT_CODE)
        keys, key_indices = find_unique_rows(
            np.column_stack([self._build_absence_masks(codes), removed_codes])
        )
        totals = sum_by_group(key_indices, visits, len(keys))
        ranking = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        has_removed_value = (keys[:, 1:] != ABSENT_CODE).any(axis=1)
        # A stratum without visits gets no coefficients of its own.
        strata = np.where(has_removed_value & (totals @ has_removed_value > 0), -1, 0)
        positive, negative = (ranking[has_removed_value[ranking] == flag] for flag in (0, 1))
        strata[positive] = np.arange(len(positive)).clip(max=MAX_STRATA)
        strata[negative] = -np.arange(1, len(negative) + 1).clip(max=MAX_STRATA)
        return strata[key_indices]

    def _build_absence_masks(self, codes: Ints) -> Ints:
        """Per page, a bit for each current slot that was absent and is credited to ORIGINAL."""
        slot_count = len(self.current.slots)
        is_credited = (codes == ABSENT_CODE) & (self._original_codes != UNKNOWN_VALUE)
        return np.asarray(is_credited[:, :slot_count] @ (1 << np.arange(slot_count)))

    def _mark_changed_slots(self, codes: Ints) -> NDArray[np.bool_]:
        """(pages, recorded slots): whether a slot with ORIGINAL may have shown another value."""
        originals = self._original_codes
        return np.asarray(
            (codes != ABSENT_CODE) & (codes != originals) & (originals != UNKNOWN_VALUE)
        )

    @cached_property
    def _original_codes(self) -> Ints:
        return np.array(
            [
                values.index(ORIGINAL) if ORIGINAL in values else UNKNOWN_VALUE
                for values in self.recorded.values
            ]
        )

    def _append_removed(self, other: PageSpace) -> "SlotHistory":
        """Append the slots and values of `other` that are not recorded, within the limits."""
        slots = self.recorded.to_mapping()
        current = self.current.to_mapping()
        for slot, values in other.to_mapping().items():
            limit = len(current.get(slot, ())) + MAX_REMOVED_VALUES
            slots[slot] = tuple(dict.fromkeys(slots.get(slot, ()) + values))[:limit]
        limit = len(current) + MAX_REMOVED_SLOTS
        return replace(
            self, recorded=PageSpace(tuple(slots)[:limit], tuple(slots.values())[:limit])
        )
