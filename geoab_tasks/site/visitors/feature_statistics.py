"""Streaming per-feature statistics of bounded size, from which the encoder is built."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from geoab_tasks.site.arrays import Floats
from geoab_tasks.site.visitors.encoding import (
    EncodedColumn,
    FeatureEncoder,
    ParsedFeature,
    parse_feature,
    parse_value,
)

MAX_FEATURES = 32
MAX_ENCODED_CATEGORIES = 12
MAX_COUNTED_CATEGORIES = 100
DECAY_VISITORS = 20_000  # A visitor's weight falls to 1/e after this many later visitors.
# A column is encoded only if it reaches both thresholds.
MIN_COLUMN_SHARE = 0.01
MIN_COLUMN_VISITORS = 5
QUANTILE_LEVELS = np.linspace(0.01, 0.99, 50)


def compute_decay_factor(visitor_count: int) -> float:
    """Return the weight that earlier visitors retain after `visitor_count` new ones."""
    return float(np.exp(-visitor_count / DECAY_VISITORS))


@dataclass(frozen=True)
class FeatureStatistics:
    """One feature's distribution. Counts decay exponentially, so they are fractional."""

    feature: str
    visitor_count: Annotated[float, Field(alias="visitors")] = 0.0
    missing_count: Annotated[float, Field(alias="missing")] = 0.0
    numeric_count: Annotated[float, Field(alias="numbers")] = 0.0
    quantiles: Floats = field(default_factory=lambda: np.zeros(len(QUANTILE_LEVELS)))
    # Keyed by checksum: a rare value may identify a person, so only common ones are kept as text.
    category_counts: Annotated[tuple[tuple[int, float], ...], Field(alias="counts")] = ()
    common_categories: tuple[str, ...] = ()

    def add_batch(self, parsed: ParsedFeature) -> "FeatureStatistics":
        """Return the statistics after decaying the counts and adding a batch of visitors."""
        decay = compute_decay_factor(len(parsed.numbers))
        visitor_count = decay * self.visitor_count + len(parsed.numbers)
        numbers = parsed.numbers[~np.isnan(parsed.numbers)]

        counts = {checksum: decay * count for checksum, count in self.category_counts}
        batch_counts = np.bincount(parsed.codes[parsed.codes >= 0]).tolist()
        for category, count in zip(parsed.categories, batch_counts, strict=True):
            checksum = _compute_checksum(category)
            counts[checksum] = counts.get(checksum, 0.0) + count
        top_counts = dict(Counter(dict(sorted(counts.items()))).most_common(MAX_COUNTED_CATEGORIES))
        category_by_checksum = {
            _compute_checksum(category): category
            for category in (*parsed.categories, *self.common_categories)
        }
        common_categories = [
            category_by_checksum[checksum]
            for checksum, count in top_counts.items()
            if checksum in category_by_checksum and _is_common(count, visitor_count)
        ]
        return FeatureStatistics(
            self.feature,
            visitor_count,
            missing_count=decay * self.missing_count + float(parsed.missing_indicator.sum()),
            numeric_count=decay * self.numeric_count + len(numbers),
            quantiles=_merge_quantiles(self.quantiles, decay * self.numeric_count, numbers),
            category_counts=tuple(top_counts.items()),
            common_categories=tuple(sorted(common_categories[:MAX_ENCODED_CATEGORIES])),
        )

    def iterate_columns(self) -> Iterator[EncodedColumn]:
        """Yield the feature's numeric, category and missing-value columns that are common."""
        is_numeric = _is_common(self.numeric_count, self.visitor_count)
        if is_numeric:
            center, scale = float(np.median(self.quantiles)), _estimate_scale(self.quantiles)
            yield EncodedColumn(self.feature, "number", center=center, scale=scale)
        for category in self.common_categories:
            yield EncodedColumn(self.feature, "category", category)
        is_encoded = is_numeric or self.common_categories
        if is_encoded and _is_common(self.missing_count, self.visitor_count):
            yield EncodedColumn(self.feature, "missing")


def update_feature_statistics(
    statistics: tuple[FeatureStatistics, ...], visitors: pd.DataFrame
) -> tuple[FeatureStatistics, ...]:
    """Add `visitors`. Return the MAX_FEATURES features with the most values, sorted by name."""
    by_name = {
        name: FeatureStatistics(name)
        for name in visitors
        if isinstance(name, str) and parse_value(name) == name
    }
    by_name |= {entry.feature: entry for entry in statistics}
    updated = [by_name[name].add_batch(parse_feature(visitors, name)) for name in sorted(by_name)]
    updated.sort(key=lambda entry: entry.missing_count - entry.visitor_count)
    return tuple(sorted(updated[:MAX_FEATURES], key=lambda entry: entry.feature))


def build_encoder(statistics: tuple[FeatureStatistics, ...]) -> FeatureEncoder:
    """Build an encoder with the common columns of every feature in `statistics`."""
    columns = (column for entry in statistics for column in entry.iterate_columns())
    return FeatureEncoder(tuple(columns))


def _compute_checksum(category: str) -> int:
    return zlib.crc32(category.encode())


def _is_common(count: float, visitor_count: float) -> bool:
    return count >= max(MIN_COLUMN_VISITORS, MIN_COLUMN_SHARE * visitor_count)


def _merge_quantiles(quantiles: Floats, total_weight: float, numbers: Floats) -> Floats:
    """Pool `quantiles`, which together weigh `total_weight`, with `numbers` of weight 1 each."""
    if not len(numbers):
        return quantiles
    values = np.concatenate([quantiles, numbers])
    weights = np.ones(len(values))
    weights[: len(quantiles)] = total_weight / len(quantiles)
    order = values.argsort(kind="stable")
    cumulative_shares = weights[order].cumsum() / weights.sum()
    return np.asarray(values[order[cumulative_shares.searchsorted(QUANTILE_LEVELS)]])


def _estimate_scale(quantiles: Floats) -> float:
    """Return the standard deviation, winsorized at 5% per tail unless only the tails vary."""
    winsorized = quantiles.clip(quantiles[2], quantiles[-3])
    values = winsorized if np.ptp(winsorized) else quantiles
    return max(float(values.std()), 1e-9) if np.ptp(values) else 1.0
