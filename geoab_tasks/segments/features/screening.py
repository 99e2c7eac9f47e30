"""Selects the features to cluster on."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from geoab_tasks.config.segments import FeatureRules
from geoab_tasks.segments.features.definitions import Feature

# These texts are stored in models and compared with stored models, so they must not change.
CONSTANT = "the same for every customer"
NEAR_CONSTANT = "almost the same for every customer"
UNRELIABLE = "differs between customers only by chance"
REDUNDANT_LEVEL = "implied by the column's other levels, and folded into them"

_MIN_WEIGHT = 0.15
_CORRELATION_SAMPLE_SIZE = 20_000


def screen_features(
    feature_table: pd.DataFrame,
    features: Sequence[Feature],
    weights: Mapping[str, float],
    rules: FeatureRules,
) -> dict[str, str]:
    """Return the reason for dropping each dropped feature. It and `weights` are keyed by name."""
    reasons: dict[str, str] = {}
    for feature in features:
        values = feature_table[feature.name].to_numpy()
        if np.ptp(values) <= 1e-9 * abs(values).max():
            reasons[feature.name] = CONSTANT
        elif feature.kind == "share" and 0.5 - abs(values.mean() - 0.5) < rules.rare_share / 2:
            reasons[feature.name] = NEAR_CONSTANT
        elif weights[feature.name] < _MIN_WEIGHT:
            reasons[feature.name] = UNRELIABLE

    names = [feature.name for feature in features if feature.name not in reasons]
    stride = 1 + len(feature_table) // _CORRELATION_SAMPLE_SIZE
    correlations = feature_table[names].iloc[::stride].rank().corr().fillna(0)
    for index, name in enumerate(names):
        preceding = correlations[name].iloc[:index].drop(list(reasons), errors="ignore")
        if preceding.abs().max() >= rules.max_correlation:
            correlated_name = preceding.abs().idxmax()
            reasons[name] = f"correlates {preceding[correlated_name]:.2f} with {correlated_name}"

    shares = [feature for feature in features if feature.kind == "share"]
    for column in dict.fromkeys(share.column for share in shares):
        level_names = [
            share.name
            for share in shares
            if share.column == column and reasons.get(share.name) not in (CONSTANT, NEAR_CONSTANT)
        ]
        # If none of them was dropped, the shares sum to one and are linearly dependent.
        if len(level_names) > 1 and not reasons.keys() & level_names:
            reasons[feature_table[level_names].mean().idxmax()] = REDUNDANT_LEVEL
    return reasons
