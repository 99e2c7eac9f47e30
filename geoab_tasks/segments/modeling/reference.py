"""Aligns a new fit with the reference model, so that segment ids keep their meaning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import pandas as pd
from pydantic import Field

from geoab_tasks.clustering.arrays import Floats, Labels
from geoab_tasks.clustering.matching import compare_clusters, solve_matching
from geoab_tasks.clustering.sweep import assign_clusters, refit_centers
from geoab_tasks.segments.features.transformer import FeatureTransformer
from geoab_tasks.segments.modeling.model import Segment, SegmentModel
from geoab_tasks.segments.serialization import with_stored_keys

# The relative SSE reduction that an independent fit needs to replace the warm-started one.
_MIN_SSE_REDUCTION = 0.05


@dataclass(frozen=True)
class Allocation:
    """Segment ids, and the model that defines them."""

    model: SegmentModel
    segment_ids: tuple[int, ...]


@with_stored_keys
@dataclass(frozen=True)
class ReferenceState:
    """The state that determines a run's segment ids."""

    reference_id: int | None = None  # in geoab.segment_references
    model: Annotated[SegmentModel | None, Field(alias="reference")] = None
    next_segment_id: Annotated[int, Field(alias="first_id")] = 1  # above every published id
    allocations: tuple[Allocation, ...] = ()  # the signature's other ids, oldest first


@dataclass(frozen=True)
class SegmentMatch:
    """The earlier segment that a cluster continues."""

    segment: Segment
    model: SegmentModel  # the reference, or the model of an allocation
    overlap: float  # the Jaccard index of their members


_Matches = dict[int, SegmentMatch]  # by center index


def align_with_reference(
    sample: pd.DataFrame,
    transformer: FeatureTransformer,
    points: Floats,
    centers: Floats,
    reference: SegmentModel,
    allocations: Sequence[Allocation],
) -> tuple[Floats, _Matches]:
    """Return the centers to use, and the matched earlier segment by center index.

    `allocations` affect the result only if a cluster has no match in `reference`.

    Args:
        sample: The training sample's counts.
        transformer: The transformer that was fitted to `sample`.
        points: `transformer.transform(sample)`.
        centers: Shape (k, dimensions), fitted without regard to the reference.
        reference: A model with the same signature.
        allocations: The other segments that a cluster can continue, oldest first.
    """
    reference_allocation = Allocation(reference, tuple(reference.segment_ids))

    def continue_model(model: SegmentModel, centers: Floats) -> Floats:
        if model.k != len(centers):
            return centers
        if model.transformer == transformer:  # a rerun on the model's own data
            return model.centers
        labels = assign_clusters(model.transformer.transform(sample), model.centers)
        return _refit_from_reference(points, labels, centers)

    def iterate_matches(centers: Floats, candidates: Sequence[Allocation]) -> Iterator[_Matches]:
        labels = assign_clusters(points, centers)
        return _iterate_matches(sample, labels, [reference_allocation, *candidates])

    centers = continue_model(reference, centers)
    successive_matches = iterate_matches(centers, allocations)
    matches = next(successive_matches)
    # Stopping at the first complete matching makes a rerun independent of later allocations.
    for allocation in allocations:
        if len(matches) == len(centers):
            break
        if allocation.model.k == len(centers):
            warm_centers = continue_model(allocation.model, centers)
            model_ids = set(allocation.model.segment_ids)
            related = [other for other in allocations if model_ids.intersection(other.segment_ids)]
            *_, warm_matches = iterate_matches(warm_centers, related)
            if len(warm_matches) == len(centers):
                return warm_centers, warm_matches
        matches = next(successive_matches)
    return centers, matches


def _iterate_matches(
    sample: pd.DataFrame, labels: Labels, allocations: Sequence[Allocation]
) -> Iterator[_Matches]:
    """Yield the matches with the first of `allocations`, then with the first two, and so on."""
    comparisons, candidates = [], []
    for allocation in allocations:
        model = allocation.model
        indices = [model.segment_ids.index(segment_id) for segment_id in allocation.segment_ids]
        comparison = compare_clusters(model.transformer.transform(sample), labels, model.centers)
        comparisons.append(comparison.select_centers(indices))
        candidates += [(model.segments[index], model) for index in indices]
        yield {
            label: SegmentMatch(*candidates[candidate_index], overlap)
            for label, (candidate_index, overlap) in solve_matching(comparisons).items()
        }


def _refit_from_reference(
    points: Floats, reference_labels: Labels, independent_centers: Floats
) -> Floats:
    """Warm-start k-means from an earlier partition, unless the independent fit is far better.

    Many local optima have a similar SSE, and switching between them would reassign customers.
    """
    initial_centers = pd.DataFrame(points).groupby(reference_labels).mean().to_numpy(float)
    if len(initial_centers) < len(independent_centers):
        return independent_centers
    warm_fit = refit_centers(points, initial_centers)
    independent_inertia = refit_centers(points, independent_centers).inertia
    if independent_inertia < (1 - _MIN_SSE_REDUCTION) * warm_fit.inertia:
        return independent_centers
    return warm_fit.centers
