"""Builds the model for the selected K, with segment ids and names."""

import datetime as dt
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.clustering.sweep import assign_clusters
from geoab_tasks.config.segments import FeatureRules
from geoab_tasks.segments.features.categories import Category
from geoab_tasks.segments.features.definitions import compute_feature_table, list_features
from geoab_tasks.segments.features.transformer import FeatureTransformer
from geoab_tasks.segments.modeling.model import Segment, SegmentModel
from geoab_tasks.segments.modeling.naming import generate_names
from geoab_tasks.segments.modeling.reference import (
    ReferenceState,
    SegmentMatch,
    align_with_reference,
)
from geoab_tasks.segments.modeling.structure import StructureTest
from geoab_tasks.segments.modeling.traits import find_traits

_MIN_OVERLAP_TO_KEEP_NAME = 0.6


@dataclass(frozen=True)
class ModelSelection:
    """The selected model, and the evidence for its K, ids and names."""

    model: SegmentModel
    structure: StructureTest
    selection_reason: str  # why this K was selected
    reference_overlaps: dict[int, float]  # Jaccard indices by id, for the reference's segments
    trait_names: dict[int, list[str]]  # the defining features by segment id, strongest first


def build_selection(
    sample: pd.DataFrame,
    categories: Sequence[Category],
    transformer: FeatureTransformer,
    centers: Floats,
    *,
    structure: StructureTest,
    selection_reason: str,
    rules: FeatureRules,
    as_of: dt.date,
    reference_state: ReferenceState,
) -> ModelSelection:
    """Build the model, giving each of `centers` (k, dimensions) an id and a name.

    A cluster that matches a reference segment or an allocated one takes its id. The others get
    new ids in the order of `centers`.
    """
    points = transformer.transform(sample)
    reference, next_segment_id = reference_state.model, reference_state.next_segment_id
    matches: dict[int, SegmentMatch] = {}
    if reference:
        centers, matches = align_with_reference(
            sample, transformer, points, centers, reference, reference_state.allocations
        )
        next_segment_id = max(next_segment_id, reference.last_id + 1)
    new_ids = itertools.count(next_segment_id)
    segment_ids = [
        matches[index].segment.segment_id if index in matches else next(new_ids)
        for index in range(len(centers))
    ]

    features = list_features(categories)
    feature_table = compute_feature_table(sample, features)
    assigned_ids = np.array(segment_ids)[assign_clusters(points, centers)]
    traits = find_traits(sample, feature_table, features, transformer, assigned_ids)
    names = generate_names(
        sample,
        feature_table,
        features,
        assigned_ids,
        traits={segment_id: traits.get(segment_id, []) for segment_id in sorted(segment_ids)},
        inherited_names={
            match.segment.segment_id: match.segment.name
            for match in matches.values()
            if match.overlap >= _MIN_OVERLAP_TO_KEEP_NAME
            # A rerun must not inherit from the segments that it added itself.
            and (match.model is reference or match.model.as_of != as_of)
        },
    )
    model = SegmentModel(
        as_of=as_of,
        rules=rules,
        categories=tuple(categories),
        transformer=transformer,
        segments=tuple(
            Segment(segment_id, names[segment_id], tuple(center))
            for segment_id, center in sorted(zip(segment_ids, centers.tolist(), strict=True))
        ),
        last_id=max(*segment_ids, reference.last_id if reference else 0),
        feature_moments={
            name: (values.mean(), values.std(ddof=0)) for name, values in feature_table.items()
        },
    )
    overlaps = {
        match.segment.segment_id: match.overlap
        for match in matches.values()
        if match.model is reference
    }
    return ModelSelection(
        model=model,
        structure=structure,
        selection_reason=selection_reason,
        reference_overlaps=overlaps if reference else dict.fromkeys(segment_ids, 1.0),
        trait_names={
            segment_id: [trait.feature.name for trait in segment_traits]
            for segment_id, segment_traits in traits.items()
        },
    )
