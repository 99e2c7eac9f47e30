"""Groups customers by their counts at an earlier date, and measures what they did afterwards."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from geoab_tasks.clustering import sweep_k
from geoab_tasks.clustering.arrays import Labels
from geoab_tasks.clustering.matching import match_clusters
from geoab_tasks.clustering.sweep import assign_clusters
from geoab_tasks.config.segments import FeatureRules
from geoab_tasks.errors import DataError
from geoab_tasks.segments.features.categories import Category, select_levels
from geoab_tasks.segments.features.definitions import list_features
from geoab_tasks.segments.features.eligibility import MIN_CUSTOMERS, select_eligible
from geoab_tasks.segments.features.transformer import fit_feature_transformer
from geoab_tasks.segments.modeling.candidates import compute_max_k
from geoab_tasks.segments.modeling.model import SegmentModel
from geoab_tasks.segments.modeling.profiles import PUBLISHED_DECIMALS

_MAX_TRAINING_CUSTOMERS = 20_000


def summarize_outcomes(
    backtest_counts: pd.DataFrame, model: SegmentModel, *, seed: int
) -> pd.DataFrame:
    """Return the rows of `geoab.segment_backtests`: held-out groups' bookings after the cutoff.

    Each group has the id of the segment of `model` that it matches. A group without a match is
    omitted, because its outcomes describe no current segment.
    """
    customers = select_eligible(backtest_counts)
    labels = fit_held_out_groups(backtest_counts, model, seed=seed)
    matches = {}
    if labels is not None:
        matches = match_clusters(model.transformer.transform(customers), labels, model.centers)
    groups = pd.DataFrame(
        [(label, model.segment_ids[index], overlap) for label, (index, overlap) in matches.items()],
        columns=["label", "segment_id", "overlap"],
    ).astype({"segment_id": int, "overlap": float})
    customers = customers.assign(label=labels, has_rebooked=customers["later_bookings"] > 0)
    outcomes = (
        customers.merge(groups, on="label")
        .groupby("segment_id", as_index=False)
        .agg(
            customers=("user_id", "size"),
            rebooked_share=("has_rebooked", "mean"),
            bookings_per_customer=("later_bookings", "mean"),
            spend_per_customer=("later_spent", "mean"),
            overlap=("overlap", "first"),
        )
    )
    return outcomes.round(PUBLISHED_DECIMALS)


def fit_held_out_groups(
    backtest_counts: pd.DataFrame, model: SegmentModel, *, seed: int
) -> Labels | None:
    """Return a label per eligible row, or None if the rows are too few or too similar to cluster.

    The levels, the transformer and the centers are fitted to the counts before the cutoff. Only K,
    the rules and the category names come from `model`.
    """
    customers = select_eligible(backtest_counts)
    if len(customers) < MIN_CUSTOMERS:
        return None
    sample = _sample_customers(customers)
    categories = _select_categories(backtest_counts, model.categories, model.rules)
    try:
        transformer = fit_feature_transformer(sample, list_features(categories), model.rules)
    except DataError:  # no feature varies
        return None
    points = transformer.transform(sample)
    (fit,) = sweep_k(points, [min(model.k, compute_max_k(points))], seed=seed)
    return assign_clusters(transformer.transform(customers), fit.centers)


def count_migrations(
    backtest_counts: pd.DataFrame, model: SegmentModel, assignments: pd.DataFrame
) -> pd.DataFrame:
    """Return the rows of `geoab.segment_migrations`, given the current `assignments`.

    `model` assigns both dates, so that a move is a change in the customer and not in the fit.
    """
    earlier_assignments = model.assign_counts(select_eligible(backtest_counts))
    migrations = pd.merge(
        earlier_assignments.rename(columns={"segment_id": "from_segment_id"}),
        assignments.rename(columns={"segment_id": "to_segment_id"}),
        on="user_id",
    )
    pairs = migrations.groupby(["from_segment_id", "to_segment_id"], as_index=False)
    return pairs.agg(customers=("user_id", "size"))


def _sample_customers(customers: pd.DataFrame) -> pd.DataFrame:
    """Sample by the extract query's hash, so that its sampling rate does not affect the result."""
    if len(customers) <= _MAX_TRAINING_CUSTOMERS:
        return customers
    hashes = [
        hashlib.md5(user_id.encode(), usedforsecurity=False).digest()
        for user_id in customers["user_id"].tolist()
    ]
    return customers.iloc[np.argsort(hashes)[:_MAX_TRAINING_CUSTOMERS]].reset_index(drop=True)


def _select_categories(
    backtest_counts: pd.DataFrame, current_categories: Sequence[Category], rules: FeatureRules
) -> list[Category]:
    """Select the levels again, because later bookings determined those of `current_categories`."""
    total_bookings = backtest_counts["bookings"].sum()
    categories = []
    for category in current_categories:
        prefix = f"{category.column}="
        columns = [column for column in backtest_counts.columns if column.startswith(prefix)]
        level_counts = pd.DataFrame(
            {
                "level": [column.removeprefix(prefix) for column in columns],
                "bookings": backtest_counts[columns].sum().to_numpy(),
                "total_bookings": total_bookings,
                # Rare levels are not counted. A single counted level gives the same shares
                # whether or not it is binned.
                "distinct_count": len(columns),
            }
        )
        categories.append(select_levels(category.column, level_counts, rules))
    return categories
