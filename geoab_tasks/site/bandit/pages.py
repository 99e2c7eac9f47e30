"""The space of pages. A page has one value per slot, and is encoded as a row of value indices."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.site.arrays import Ints

MAX_SLOTS = 20
MAX_VALUES = 256  # summed over all slots
UNKNOWN_VALUE = -1  # the code of a missing value, or of one that the slot does not have
ABSENT_CODE = -2  # the code of a slot that did not exist at the visit
# Marks such a slot in a frame of pages. No layout's value has a control character.
ABSENT_SLOT = "\tabsent"


def variant_id(page: Mapping[str, str]) -> str:
    """Return a 12-digit hexadecimal hash of the page's slots and values, in any order."""
    return hashlib.sha256(json.dumps(sorted(page.items())).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class PageSpace:
    slots: tuple[str, ...]
    values: tuple[tuple[str, ...], ...]  # per slot

    @classmethod
    def from_slots(cls, slots: Mapping[str, Sequence[str]]) -> "PageSpace":
        """Raise DataError unless each slot has distinct string values, within the limits."""
        if not 1 <= len(slots) <= MAX_SLOTS:
            raise DataError(f"slots must have 1 to {MAX_SLOTS} entries, got {len(slots)}.")
        for slot, values in slots.items():
            if isinstance(values, str) or not len(values):
                raise DataError(f"Slot {slot!r} needs a non-empty list of values, got {values!r}.")
            for name in (slot, *values):
                if not isinstance(name, str):
                    raise DataError(f"Slot {slot!r} needs a string name and values, got {name!r}.")
            value, count = Counter(values).most_common(1)[0]
            if count > 1:
                raise DataError(f"Slot {slot!r} lists the value {value!r} {count} times.")
        if (value_count := sum(map(len, slots.values()))) > MAX_VALUES:
            raise DataError(f"slots has {value_count} values in total; the limit is {MAX_VALUES}.")
        return cls(tuple(slots), tuple(tuple(map(str, values)) for values in slots.values()))

    @cached_property
    def slot_sizes(self) -> Ints:
        return np.array([len(values) for values in self.values])

    def to_mapping(self) -> dict[str, tuple[str, ...]]:
        return dict(zip(self.slots, self.values, strict=True))

    def sample_pages(self, page_count: int, rng: np.random.Generator) -> Ints:
        """Draw pages uniformly. Return codes, (page_count, slots)."""
        return rng.integers(self.slot_sizes, size=(page_count, len(self.slots)))

    def encode_frame(self, pages: pd.DataFrame) -> Ints:
        """Return codes, (pages, slots), with ABSENT_CODE for a slot that has no column."""
        codes = np.full((len(pages), len(self.slots)), ABSENT_CODE)
        for slot_index, (slot, values) in enumerate(zip(self.slots, self.values, strict=True)):
            if slot in pages:
                inverse, unique_values = pages[slot].array.factorize()
                codes[:, slot_index] = _build_code_table(unique_values.tolist(), values)[inverse]
        return codes

    def decode_frame(self, codes: Ints, index: pd.Index) -> pd.DataFrame:
        """Convert codes, (pages, slots), to a frame with one column per slot."""
        columns = zip(self.slots, self.values, codes.T, strict=True)
        pages = {slot: pd.array(values, dtype="str").take(rows) for slot, values, rows in columns}
        return pd.DataFrame(pages, index=index)

    def decode_page(self, codes: Ints) -> dict[str, str]:
        """Convert one page's codes, (slots,), to a mapping from slot to value."""
        columns = zip(self.slots, self.values, codes.tolist(), strict=True)
        return {slot: values[code] for slot, values, code in columns}

    def recode_pages(self, codes: Ints, previous: "PageSpace") -> Ints:
        """Convert codes of the space `previous` to codes of this space."""
        recoded = np.full((len(codes), len(self.slots)), ABSENT_CODE)
        for previous_index, slot in enumerate(previous.slots):
            if slot in self.slots:
                slot_index = self.slots.index(slot)
                table = _build_code_table(previous.values[previous_index], self.values[slot_index])
                recoded[:, slot_index] = table[codes[:, previous_index]]
        return recoded


def _build_code_table(source_values: Sequence[str], target_values: Sequence[str]) -> Ints:
    """Map source codes to target codes. The last two entries map negative codes to themselves."""
    codes = {ABSENT_SLOT: ABSENT_CODE} | {value: code for code, value in enumerate(target_values)}
    target_codes = [codes.get(value, UNKNOWN_VALUE) for value in source_values]
    return np.array([*target_codes, ABSENT_CODE, UNKNOWN_VALUE])
