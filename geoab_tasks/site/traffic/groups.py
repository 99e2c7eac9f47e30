"""The groups in which traffic is monitored: visits that share a feature value or a page value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.site.arrays import Ints
from geoab_tasks.site.visitors.encoding import parse_feature, parse_value

NO_GROUP = 0
ALL_VISITS = 1
SIGNATURE_COLUMN = 1
_SIGNATURE_OFFSET = 2  # the key of the visits that have no categorical feature
_MAX_DESCRIBED_FEATURES = 6


@dataclass(frozen=True)
class VisitGroups:
    """Each visit's group keys. A key is a hash, since a feature's value may identify a person.

    The columns of `feature_keys` are ALL_VISITS, the signature, and one per column of `visitors`.
    A signature is the combination of all categorical features.
    """

    visitors: pd.DataFrame
    row_indices: Ints  # (visits,) into `visitors`
    feature_keys: Ints  # (visits, 2 + features)
    page_keys: Ints  # (visits, slots)

    @classmethod
    def from_frames(cls, visitors: pd.DataFrame, pages: pd.DataFrame) -> "VisitGroups":
        feature_keys = np.zeros((len(visitors), 2 + visitors.shape[1]), dtype=np.int64)
        feature_keys[:, :2] = ALL_VISITS, _SIGNATURE_OFFSET
        for column, name in enumerate(visitors, start=2):
            number_keys, category_keys = _hash_column(visitors, name, "feature")
            feature_keys[:, column] = number_keys + category_keys
            # The factor separates a signature from the key of a single value.
            feature_keys[:, SIGNATURE_COLUMN] += category_keys * 3
        page_keys = np.zeros(pages.shape, dtype=np.int64)
        for column, name in enumerate(pages):
            page_keys[:, column] = np.add(*_hash_column(pages, name, "slot"))
        return cls(visitors, np.arange(len(visitors)), feature_keys, page_keys)

    def select_rows(self, rows: slice | np.ndarray) -> "VisitGroups":
        return VisitGroups(
            self.visitors, self.row_indices[rows], self.feature_keys[rows], self.page_keys[rows]
        )

    def match_key(self, key: int) -> np.ndarray:
        """Return the mask of the visits in the feature group `key`."""
        return np.asarray((self.feature_keys == key).any(axis=1))

    def describe_key(self, key: int) -> str:
        """Return the features that define a group, as "device: mobile", or "" for ALL_VISITS."""
        row, column = np.argwhere(self.feature_keys == key)[0]
        if column == 0:
            return ""
        values = self.visitors.iloc[[self.row_indices[row]]].to_dict("records")[0].items()
        features = [(name, parse_value(value)) for name, value in values]
        if column == SIGNATURE_COLUMN:
            features = [(name, value) for name, value in features if isinstance(value, str)]
        else:
            features = [features[column - 2]]
        phrases = [
            f"{name}: {value:g}" if isinstance(value, float) else f"{name}: {value}"
            for name, value in features[:_MAX_DESCRIBED_FEATURES]
        ]
        return ", ".join(phrases) or "no categorical feature"


def _hash_column(frame: pd.DataFrame, name: object, namespace: str) -> tuple[Ints, Ints]:
    """Return the keys of a column's numbers and of its categories, with NO_GROUP elsewhere."""
    parsed = parse_feature(frame, name)  # type: ignore[arg-type]
    texts = [f"{namespace}\0{name}\0{category}" for category in (*parsed.categories, "")]
    text_keys = pd.util.hash_array(np.array(texts, dtype=object), categorize=False).view(np.int64)
    number_keys = pd.util.hash_array(parsed.numbers).view(np.int64) ^ text_keys[-1]
    return (
        np.where(np.isnan(parsed.numbers), NO_GROUP, number_keys),
        np.where(parsed.codes < 0, NO_GROUP, text_keys[parsed.codes]),
    )
