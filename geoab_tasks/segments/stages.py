"""The stages of a segmentation, in order. Each DAG task and `fit_segments` call these functions.

Each function is named for its task, and does no I/O. `extraction.extract_counts` precedes them.
"""

import datetime as dt
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.config.segments import FeatureRules, SegmentOptions
from geoab_tasks.segments.features.categories import Category
from geoab_tasks.segments.features.definitions import list_features
from geoab_tasks.segments.features.eligibility import list_exclusions, select_eligible
from geoab_tasks.segments.features.transformer import FeatureTransformer, fit_feature_transformer
from geoab_tasks.segments.modeling.backtest import count_migrations, summarize_outcomes
from geoab_tasks.segments.modeling.candidates import CentersByK, fit_candidates, list_candidate_ks
from geoab_tasks.segments.modeling.k_selection import select_k, select_k_by_ccc
from geoab_tasks.segments.modeling.model import SegmentModel
from geoab_tasks.segments.modeling.profiles import (
    compute_profiles,
    merge_sums,
    sum_by_segment,
    summarize_features,
    summarize_segments,
)
from geoab_tasks.segments.modeling.reference import ReferenceState
from geoab_tasks.segments.modeling.selection import ModelSelection, build_selection
from geoab_tasks.segments.modeling.structure import measure_structure


@dataclass(frozen=True, eq=False)
class Candidates:
    """One k-means fit per K."""

    centers_by_k: CentersByK
    k_scores: pd.DataFrame


@dataclass(frozen=True, eq=False)
class ScoredCustomers:
    """The result of scoring all customers, or one shard of them."""

    assignments: pd.DataFrame  # user_id, segment_id
    exclusions: pd.DataFrame  # user_id, reason
    sums: pd.DataFrame  # see `sum_by_segment`


@dataclass(frozen=True, eq=False)
class SummaryTables:
    """The published tables that contain no user ids, without `market` and `as_of`."""

    segments: pd.DataFrame
    profiles: pd.DataFrame
    features: pd.DataFrame
    k_scores: pd.DataFrame
    backtest: pd.DataFrame
    migration: pd.DataFrame


def transform_features(
    sample: pd.DataFrame, categories: Sequence[Category], rules: FeatureRules
) -> FeatureTransformer:
    """Screen the features and fit their transforms. Raise DataError if no feature varies."""
    return fit_feature_transformer(sample, list_features(categories), rules)


def cluster_customers(
    sample: pd.DataFrame, transformer: FeatureTransformer, options: SegmentOptions
) -> Candidates:
    """Fit and score k-means for each K. Raise DataError if the sample supports no allowed K."""
    points = transformer.transform(sample)
    fits, k_scores = fit_candidates(
        points,
        list_candidate_ks(points, options),
        small_share=options.small_share,
        seed=options.seed,
    )
    return Candidates({fit.k: fit.centers.tolist() for fit in fits}, k_scores)


def choose_k(
    sample: pd.DataFrame,
    categories: Sequence[Category],
    transformer: FeatureTransformer,
    candidates: Candidates,
    *,
    options: SegmentOptions,
    as_of: dt.date,
    reference_state: ReferenceState,
) -> ModelSelection:
    """Test for structure, select K, and build its model with ids that follow the reference."""
    proposed_centers = np.array(candidates.centers_by_k[select_k_by_ccc(candidates.k_scores)])
    rng = np.random.default_rng(options.seed)
    structure = measure_structure(sample, transformer, proposed_centers, rng)
    reference_k = reference_state.model.k if reference_state.model else None
    k, selection_reason = select_k(
        candidates.k_scores, structure, requested_k=options.k, reference_k=reference_k
    )
    return build_selection(
        sample,
        categories,
        transformer,
        np.array(candidates.centers_by_k[k]),
        structure=structure,
        selection_reason=selection_reason,
        rules=options.rules,
        as_of=as_of,
        reference_state=reference_state,
    )


def score_customers(counts: pd.DataFrame, model: SegmentModel) -> ScoredCustomers:
    """Assign each eligible row of `counts` to a segment, and list the excluded rows."""
    customers = select_eligible(counts)
    assignments = model.assign_counts(customers)
    sums = sum_by_segment(customers, assignments["segment_id"], model)
    return ScoredCustomers(assignments, list_exclusions(counts), sums)


def profile_segments(
    selection: ModelSelection,
    *,
    shard_sums: Iterable[pd.DataFrame],
    assignments: pd.DataFrame,
    sample: pd.DataFrame,
    backtest_counts: pd.DataFrame,
    k_scores: pd.DataFrame,
    reference: SegmentModel | None,
    options: SegmentOptions,
) -> SummaryTables:
    """Compute the summary tables. `shard_sums` and `assignments` must cover all customers."""
    model, sums = selection.model, merge_sums(shard_sums)
    with ThreadPoolExecutor(1) as executor:
        backtest = executor.submit(summarize_outcomes, backtest_counts, model, seed=options.seed)
        return SummaryTables(
            segments=summarize_segments(sums, model, selection.reference_overlaps),
            profiles=compute_profiles(sums, sample, model, selection.trait_names),
            features=summarize_features(sample, model, reference),
            k_scores=k_scores.assign(is_chosen=k_scores["k"] == model.k),
            migration=count_migrations(backtest_counts, model, assignments),
            backtest=backtest.result(),
        )
