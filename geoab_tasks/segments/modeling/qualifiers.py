"""Distinguishes segments with equal names by the medians that separate them."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from geoab_tasks.segments.features.definitions import Feature
from geoab_tasks.segments.modeling.vocabulary import describe_level

# Statistics and significant digits. Each is used only for segments that the earlier ones equate.
_STATISTICS = (("median", 2), ("mean", 2), ("median", 5), ("mean", 5), ("mean", 15))
# A feature can distinguish two segments if it has this fraction of their highest separation.
_MIN_RELATIVE_SEPARATION = 0.5
# Added to the spread, so that a trivial difference between two constant values does not rank first.
_MIN_RELATIVE_SPREAD, _MIN_SHARE_SPREAD = 0.1, 0.25


def find_qualifiers(
    feature_tables: Mapping[int, pd.DataFrame], features: Sequence[Feature]
) -> dict[int, list[str]]:
    """Return few phrases per segment, such as "about 40 per booking", that differ for every pair.

    `feature_tables` has the members' raw features by segment id. A single segment gets no phrase.
    """
    qualifiers: dict[int, list[str]] = {segment_id: [] for segment_id in feature_tables}
    pairs = list(itertools.combinations(feature_tables, 2))
    for statistic, digits in _STATISTICS:
        if not pairs:
            break
        values = {key: table.agg(statistic) for key, table in feature_tables.items()}
        spreads = {key: (table - values[key]).abs().mean() for key, table in feature_tables.items()}
        phrases = {
            (segment_id, feature): _format_qualifier(feature, row[feature.name], statistic, digits)
            for segment_id, row in values.items()
            for feature in features
        }
        # By pair of segments, the separation of each feature that can distinguish them.
        options = {}
        for left, right in pairs:
            separations = {
                feature: _compute_separation(
                    feature,
                    (values[left][feature.name], values[right][feature.name]),
                    spreads[left][feature.name] + spreads[right][feature.name],
                )
                for feature in features
                if phrases[left, feature] != phrases[right, feature]
            }
            if separations:
                threshold = _MIN_RELATIVE_SEPARATION * max(separations.values())
                options[left, right] = {
                    feature: value for feature, value in separations.items() if value >= threshold
                }
        pairs = [pair for pair in pairs if pair not in options]
        for feature, segment_ids in _select_features(options, features).items():
            for segment_id in segment_ids:
                if phrase := phrases[segment_id, feature]:
                    qualifiers[segment_id].append(phrase)
    return qualifiers


def _select_features(
    options: Mapping[tuple[int, int], Mapping[Feature, float]], features: Sequence[Feature]
) -> dict[Feature, set[int]]:
    """Cover the pairs greedily. Return the segment ids that need each selected feature."""
    selected = {}
    while options:
        scores = [
            (
                sum(feature in separations for separations in options.values()),
                sum(separations.get(feature, 0) for separations in options.values()),
            )
            for feature in features
        ]
        feature = features[scores.index(max(scores))]
        selected[feature] = {key for pair in options if feature in options[pair] for key in pair}
        options = {pair: value for pair, value in options.items() if feature not in value}
    return selected


def _compute_separation(feature: Feature, values: tuple[float, float], spread: float) -> float:
    """Return the difference of two segments' `values`, relative to the spread within them."""
    min_spread = _MIN_SHARE_SPREAD if feature.count_columns else _MIN_RELATIVE_SPREAD * max(values)
    return abs(values[0] - values[1]) / (spread + min_spread)


def _format_qualifier(feature: Feature, value: float, statistic: str, digits: int) -> str:
    """Return the phrase for a value, or "" if the value is not worth stating."""
    if np.isnan(value) or (value == 0 and feature.kind != "recency"):
        return ""
    scaled_value = 100 * value if feature.kind == "share" else value
    number = f"{float(f'{scaled_value:.{digits}g}'):,.15g}"
    quantity = f"{'about' if statistic == 'median' else 'on average'} {number}"
    plural = "" if number == "1" else "s"
    column = feature.column.replace("_", " ")
    match feature.kind:
        case "recency":
            return f"last booked {quantity} day{plural} ago"
        case "frequency":
            return f"{quantity} booking{plural}"
        case "monetary":
            return f"{quantity} per booking"
        case "variety":
            return f"{quantity} distinct {column} per booking" if statistic == "mean" else ""
    if feature.is_temporal:
        return f"{quantity}% {describe_level(feature)}"
    if feature.is_complement:
        return f"{quantity}% other {column}"
    # Neither truncated nor without its column, which could make two levels look equal.
    return f"{quantity}% {column} {feature.level}"
