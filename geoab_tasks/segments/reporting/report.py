"""Builds the variables of templates/report.html."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from geoab_tasks.config.segments import SegmentOptions
from geoab_tasks.parallel import merge_in_parallel
from geoab_tasks.segments.features.definitions import Feature, list_features
from geoab_tasks.segments.modeling.model import SegmentModel
from geoab_tasks.segments.modeling.selection import ModelSelection
from geoab_tasks.segments.modeling.structure import MIN_DENSITY_DIP, MIN_PERMUTATION_GAIN
from geoab_tasks.segments.reporting import figures
from geoab_tasks.segments.reporting.labels import (
    RFM_LABELS,
    format_feature_label,
    format_feature_value,
)
from geoab_tasks.segments.reporting.outlook import ValueOutlook
from geoab_tasks.segments.stages import SummaryTables

_MAX_TRAITS_PER_CARD = 4


@dataclass(frozen=True)
class _CardRow:
    label: str
    segment_median: str
    segment_mean: str
    overall_mean: str


def build_report_context(
    selection: ModelSelection,
    tables: SummaryTables,
    *,
    sample: pd.DataFrame,
    reference: SegmentModel | None,
    options: SegmentOptions,
    unused_columns: Mapping[str, str],
    excluded_count: int,
    move_counts: pd.DataFrame,
    currency: str,
    has_outliers: bool,
    outlook: ValueOutlook | None,
) -> dict[str, Any]:
    """Return the template's variables, including its charts.

    `move_counts` is the result of count_moves.sql: one row, or none if no customer changed
    segment since a previous run. `outlook` is None if the run has no value forecast.
    """
    model, transformer = selection.model, selection.model.transformer
    features = {feature.name: feature for feature in list_features(model.categories)}
    has_amounts = bool(tables.segments["revenue"].any())
    if not has_amounts:
        del features["monetary"]
    profiles = tables.profiles[tables.profiles["feature"].isin(features)]
    backtest = tables.backtest.rename(columns={"customers": "backtest_customers"})
    segments = tables.segments.merge(backtest, on="segment_id", how="left")
    segments["label"] = segments["segment_id"].astype(str) + " " + segments["name"]
    labels = segments.set_index("segment_id")["label"]
    return {
        "selection": selection,
        "reference": reference,
        "options": options,
        "currency": currency,
        "has_amounts": has_amounts,
        "has_outliers": has_outliers,
        "outlook": outlook,
        "min_permutation_gain": MIN_PERMUTATION_GAIN,
        "min_density_dip": MIN_DENSITY_DIP,
        "segments": segments,
        "cards": [
            _build_card(segment, profiles, features, currency)
            for segment in segments.to_dict("records")
        ],
        "excluded_count": excluded_count,
        "unused_columns": unused_columns,
        "k_scores": tables.k_scores,
        "features": tables.features,
        "move_counts": next(iter(move_counts.to_dict("records")), None),
        **merge_in_parallel(
            lambda: {"value_charts": figures.draw_validation(outlook) if outlook else None},
            lambda: {
                "distribution_charts": figures.draw_distributions(sample, transformer, currency)
            },
            lambda: {"k_charts": figures.draw_k_scores(tables.k_scores, model.k)},
            lambda: {
                "profile_chart": figures.draw_profile_heatmap(profiles, features, transformer)
            },
            lambda: {"migration_chart": figures.draw_migration_heatmap(tables.migration, labels)},
        ),
    }


def _build_card(
    segment: dict[str, Any], profiles: pd.DataFrame, features: Mapping[str, Feature], currency: str
) -> dict[str, Any]:
    """Add rows for the segment's top traits, and for the RFM features that are not among them."""
    profile = profiles[profiles["segment_id"] == segment["segment_id"]].sort_values("trait_rank")
    is_trait = profile["trait_rank"].le(_MAX_TRAITS_PER_CARD).fillna(False)
    rfm_profile = profile[~is_trait & profile["feature"].isin(RFM_LABELS)].sort_index()
    return segment | {
        "trait_rows": _format_card_rows(profile[is_trait], features, currency),
        "rfm_rows": _format_card_rows(rfm_profile, features, currency),
    }


def _format_card_rows(
    profile: pd.DataFrame, features: Mapping[str, Feature], currency: str
) -> list[_CardRow]:
    return [
        _CardRow(
            format_feature_label(features[row.feature]),
            format_feature_value(features[row.feature], row.median, currency),
            format_feature_value(features[row.feature], row.mean, currency),
            format_feature_value(features[row.feature], row.overall_mean, currency),
        )
        for row in profile.itertuples()
    ]
