"""Encodes visitor features of any type as points in a Euclidean space."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from geoab_tasks.site.arrays import Floats, Ints

MAX_CATEGORY_LENGTH = 100
MAX_MAGNITUDE = 1e15
MAX_Z_SCORE = 3.0  # Keeps one numeric feature from determining a visitor's cluster.
CATEGORY_WEIGHT = math.sqrt(2)  # Two equally frequent categories then have total variance 1.

ColumnKind = Literal["number", "category", "missing"]
ColumnKey = tuple[str, ColumnKind, str | None]


def parse_value(value: object) -> float | str | None:
    """Return a finite number, a category, or None for a missing or unsupported value."""
    if isinstance(value, str):
        text = value[:MAX_CATEGORY_LENGTH]
        return text if text and text.isprintable() else None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int):  # A large int would overflow float().
        value = max(-MAX_MAGNITUDE, min(value, MAX_MAGNITUDE))
    if isinstance(value, int | float | np.integer | np.floating | Decimal):
        number = float(value)
        return max(-MAX_MAGNITUDE, min(number, MAX_MAGNITUDE)) if math.isfinite(number) else None
    return None


class ParsedFeature(NamedTuple):
    """The result of `parse_value` for one feature of many visitors."""

    numbers: Floats  # (visitors,) NaN where the value is not a number
    codes: Ints  # (visitors,) indices into `categories`; -1 where the value is not a category
    categories: list[str]

    @property
    def missing_indicator(self) -> Floats:
        return (np.isnan(self.numbers) & (self.codes < 0)).astype(float)


def parse_feature(visitors: pd.DataFrame, feature: str) -> ParsedFeature:
    """Parse the column `feature`. If it is absent, every value is missing."""
    null_codes = np.full(len(visitors), -1)
    if feature not in visitors:
        return ParsedFeature(np.full(len(visitors), np.nan), null_codes, [])
    series = visitors[feature]
    if series.dtype.kind in "iuf":
        numbers = series.to_numpy(dtype=float, na_value=np.nan)
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
        return ParsedFeature(numbers.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE), null_codes, [])

    if series.dtype == object:  # May contain lists, which cannot be factorized.
        value_indices, raw_values = np.arange(len(series)), series
    else:
        value_indices, raw_values = pd.factorize(series, use_na_sentinel=False)
    values = [parse_value(value) for value in raw_values.tolist()]
    numbers = np.array([value if isinstance(value, float) else np.nan for value in values])
    texts = np.array([value if isinstance(value, str) else None for value in values], dtype=object)
    codes, categories = pd.factorize(texts)
    return ParsedFeature(numbers[value_indices], codes[value_indices], categories.tolist())


@dataclass(frozen=True)
class EncodedColumn:
    """One coordinate, (value - center) / scale. An indicator's value is 0 or 1."""

    feature: str
    kind: ColumnKind
    category: str | None = None
    center: float = 0.0
    scale: float = 1 / CATEGORY_WEIGHT

    @property
    def key(self) -> ColumnKey:
        return self.feature, self.kind, self.category


@dataclass(frozen=True)
class FeatureEncoder:
    """Maps features to `columns`. Features and categories without a column are ignored."""

    columns: tuple[EncodedColumn, ...] = ()

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column.feature for column in self.columns))

    @cached_property
    def column_indices(self) -> dict[ColumnKey, int]:
        return {column.key: index for index, column in enumerate(self.columns)}

    def encode_visitor(self, features: Mapping[str, object]) -> Floats:
        """Encode one visitor without pandas, for low latency. Return (columns,)."""
        point = np.zeros(len(self.columns))
        for feature in self.features:
            value = parse_value(features.get(feature))
            if isinstance(value, float):
                if (index := self.column_indices.get((feature, "number", None))) is not None:
                    column = self.columns[index]
                    z_score = (value - column.center) / column.scale
                    point[index] = max(-MAX_Z_SCORE, min(z_score, MAX_Z_SCORE))
            else:
                kind: ColumnKind = "missing" if value is None else "category"
                if (index := self.column_indices.get((feature, kind, value))) is not None:
                    point[index] = CATEGORY_WEIGHT
        return point

    def encode_frame(self, visitors: pd.DataFrame) -> Floats:
        """Encode each row as `encode_visitor` does. Return (visitors, columns)."""
        parsed_features = {feature: parse_feature(visitors, feature) for feature in self.features}
        points = np.zeros((len(visitors), len(self.columns)))
        for index, column in enumerate(self.columns):
            parsed = parsed_features[column.feature]
            if column.kind == "number":
                z_scores = np.nan_to_num((parsed.numbers - column.center) / column.scale)
                points[:, index] = z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE)
            elif column.kind == "missing":
                points[:, index] = CATEGORY_WEIGHT * parsed.missing_indicator
            elif column.category in parsed.categories:
                matches = parsed.codes == parsed.categories.index(column.category)
                points[:, index] = CATEGORY_WEIGHT * matches
        return points

    def compute_transform(self, previous: "FeatureEncoder") -> tuple[Floats, Floats]:
        """Return (matrix, shift): `points @ matrix + shift` re-encodes points of `previous`."""
        matrix = np.zeros((len(previous.columns), len(self.columns)))
        shift = np.zeros(len(self.columns))
        for index, column in enumerate(self.columns):
            if (previous_index := previous.column_indices.get(column.key)) is not None:
                previous_column = previous.columns[previous_index]
                matrix[previous_index, index] = previous_column.scale / column.scale
                shift[index] = (previous_column.center - column.center) / column.scale
        return matrix, shift
