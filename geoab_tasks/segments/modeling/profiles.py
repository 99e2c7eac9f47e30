"""Computes the published statistics of a model's segments and features."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from geoab_tasks.segments.features.definitions import compute_feature_table, list_features
from geoab_tasks.segments.features.johnson import compute_skewness
from geoab_tasks.segments.features.screening import CONSTANT
from geoab_tasks.segments.modeling.model import SegmentModel

# Published values are rounded, because the last bits of a sum depend on the shard boundaries.
PUBLISHED_DECIMALS = 6


def sum_by_segment(
    counts: pd.DataFrame, segment_ids: pd.Series, model: SegmentModel
) -> pd.DataFrame:
    """Return sufficient statistics, which are additive across shards of customers.

    There is one row per segment_id and feature, with the feature's `total` and `sum_of_squares`
    and the segment's `customers` and `revenue`.
    """
    feature_table = compute_feature_table(counts, list_features(model.categories))
    sums = pd.DataFrame(
        {
            "total": feature_table.groupby(segment_ids).sum().stack(),
            "sum_of_squares": (feature_table**2).groupby(segment_ids).sum().stack(),
        }
    )
    sizes = counts["revenue"].groupby(segment_ids).agg(customers="size", revenue="sum")
    return sums.rename_axis(["segment_id", "feature"]).join(sizes).reset_index()


def merge_sums(shard_sums: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Add the results of `sum_by_segment` for all shards."""
    return pd.concat(shard_sums).groupby(["segment_id", "feature"], sort=False).sum().reset_index()


def summarize_segments(
    sums: pd.DataFrame, model: SegmentModel, reference_overlaps: Mapping[int, float]
) -> pd.DataFrame:
    """Return the rows of `geoab.segments`, from the result of `merge_sums`."""
    segments = pd.DataFrame(
        {"segment_id": segment.segment_id, "name": segment.name} for segment in model.segments
    )
    sizes = sums.groupby("segment_id")[["customers", "revenue"]].first()
    segments = segments.join(sizes.reindex(segments["segment_id"], fill_value=0), on="segment_id")
    segments["customer_share"] = segments["customers"] / segments["customers"].sum()
    segments["revenue_share"] = segments["revenue"] / (segments["revenue"].sum() or np.nan)
    segments["reference_overlap"] = segments["segment_id"].map(reference_overlaps).astype(float)
    return segments.round(PUBLISHED_DECIMALS)


def compute_profiles(
    sums: pd.DataFrame,
    sample: pd.DataFrame,
    model: SegmentModel,
    trait_names: Mapping[int, Sequence[str]],
) -> pd.DataFrame:
    """Return the rows of `geoab.segment_profiles`, from the result of `merge_sums`.

    Medians are not additive across shards, so they are those of the training `sample`.
    """
    market_sums = sums.groupby("feature")[["total", "sum_of_squares", "customers"]].sum()
    overall_means = market_sums["total"] / market_sums["customers"]
    variances = market_sums["sum_of_squares"] / market_sums["customers"] - overall_means**2

    profiles = sums.sort_values("segment_id", kind="stable", ignore_index=True)
    profiles["mean"] = profiles["total"] / profiles["customers"]
    profiles["overall_mean"] = profiles["feature"].map(overall_means)
    stds = profiles["feature"].map(np.sqrt(variances.clip(lower=0)))
    drop_reasons = profiles["feature"].map(model.transformer.drop_reasons)
    z_scores = (profiles["mean"] - profiles["overall_mean"]) / stds
    profiles["z_score"] = z_scores.mask((drop_reasons == CONSTANT) | (stds == 0), 0)
    trait_ranks = {
        (segment_id, name): rank
        for segment_id, names in trait_names.items()
        for rank, name in enumerate(names, 1)
    }
    keys = zip(profiles["segment_id"], profiles["feature"], strict=True)
    profiles["trait_rank"] = pd.array([trait_ranks.get(key) for key in keys], dtype="Int64")
    feature_table = compute_feature_table(sample, list_features(model.categories))
    medians = feature_table.groupby(model.assign_counts(sample)["segment_id"]).median()
    profiles = profiles.join(medians.stack().rename("median"), on=["segment_id", "feature"])
    columns = ["segment_id", "feature", "mean", "overall_mean", "z_score", "trait_rank", "median"]
    return profiles[columns].round(PUBLISHED_DECIMALS)


def summarize_features(
    sample: pd.DataFrame, model: SegmentModel, reference: SegmentModel | None
) -> pd.DataFrame:
    """Return the rows of `geoab.segment_features`: screening, transform and drift."""
    scalers, reference_moments = model.transformer.scalers, (reference or model).feature_moments
    rows = []
    for feature in list_features(model.categories):
        scaler, mean = scalers.get(feature.name), model.feature_moments[feature.name][0]
        reference_mean, reference_std = reference_moments.get(feature.name, (np.nan, np.nan))
        rows.append(
            {
                "feature": feature.name,
                "left_out_because": model.transformer.drop_reasons.get(feature.name),
                "johnson_family": scaler.curve.family if scaler else None,
                "weight": scaler.weight if scaler else np.nan,
                "skew_before": compute_skewness(feature.compute_values(sample)),
                "skew_after": compute_skewness(scaler.standardize(sample)) if scaler else np.nan,
                "mean": mean,
                "reference_mean": reference_mean,
                "drift": (
                    (mean - reference_mean) / reference_std if reference_std > 1e-9 else np.nan
                ),
            }
        )
    text_dtypes = {"left_out_because": "str", "johnson_family": "str"}
    return pd.DataFrame(rows).astype(text_dtypes).round(PUBLISHED_DECIMALS)
