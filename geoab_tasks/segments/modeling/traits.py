"""Finds each segment's traits: the features in which it differs most from all customers."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from geoab_tasks.clustering.arrays import Labels
from geoab_tasks.segments.features.definitions import Feature
from geoab_tasks.segments.features.screening import CONSTANT, NEAR_CONSTANT, UNRELIABLE
from geoab_tasks.segments.features.transformer import FeatureTransformer

_MIN_EFFECT_SIZE = 0.4
_MIN_VARIETY_EFFECT_SIZE = 0.8
_MIN_SHARE_DIFFERENCE = 0.15  # the segment's mean share minus the market's


@dataclass(frozen=True)
class Trait:
    feature: Feature
    effect_size: float  # the signed difference from the overall mean, in standard deviations


def find_traits(
    counts: pd.DataFrame,
    feature_table: pd.DataFrame,
    features: Sequence[Feature],
    transformer: FeatureTransformer,
    segment_ids: Labels,
) -> dict[int, list[Trait]]:
    """Return the traits by segment id, in descending order of absolute effect size.

    A share's effect size is its z-score, and only a high share is a trait. Other features use
    their transformed values, because a few outliers shrink all raw z-scores towards zero.
    `counts`, `feature_table` and `segment_ids` have one row per customer.
    """
    scalers = transformer.scalers
    segment_means = feature_table.groupby(segment_ids).mean()
    traits: dict[int, list[Trait]] = {int(segment_id): [] for segment_id in segment_means.index}
    for feature in features:
        if transformer.drop_reasons.get(feature.name) in (CONSTANT, NEAR_CONSTANT, UNRELIABLE):
            continue
        values, means = feature_table[feature.name], segment_means[feature.name]
        differences = means - values.mean()
        if feature.kind == "share":
            effect_sizes = differences[differences >= _MIN_SHARE_DIFFERENCE] / values.std(ddof=0)
        elif feature.name in scalers:
            standardized = pd.Series(scalers[feature.name].standardize(counts))
            effect_sizes = standardized.groupby(segment_ids).mean()
            effect_sizes = effect_sizes[effect_sizes * differences > 0]  # the signs must agree
        else:
            continue
        threshold = _MIN_VARIETY_EFFECT_SIZE if feature.kind == "variety" else _MIN_EFFECT_SIZE
        for segment_id, effect_size in effect_sizes[effect_sizes.abs() >= threshold].items():
            traits[segment_id].append(Trait(feature, effect_size))
    return {
        segment_id: sorted(segment_traits, key=lambda trait: -abs(trait.effect_size))
        for segment_id, segment_traits in traits.items()
    }
