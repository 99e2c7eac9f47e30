"""Matches the clusters of a new fit to the centers of earlier fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from geoab_tasks.clustering.arrays import Floats, Labels
from geoab_tasks.clustering.scores import build_contingency_table
from geoab_tasks.clustering.sweep import assign_clusters

# Relative to the distance from a reference center to its nearest neighbor.
_MAX_RELATIVE_DISTANCE = 0.75
# Share of a cluster's rows whose nearest reference center must be the matched one.
_MIN_SHARED_FRACTION = 0.4


@dataclass(frozen=True, eq=False)
class ClusterComparison:
    """The similarity of clusters to reference centers. Matrices have shape (clusters, centers)."""

    labels: Labels  # the label of each matrix row
    distances: Floats
    jaccard_indices: Floats
    can_match: NDArray[np.bool_]

    def select_centers(self, indices: Sequence[int]) -> Self:
        columns = list(indices)
        return replace(
            self,
            distances=self.distances[:, columns],
            jaccard_indices=self.jaccard_indices[:, columns],
            can_match=self.can_match[:, columns],
        )


def match_clusters(
    points: Floats, labels: Labels, reference_centers: Floats
) -> dict[int, tuple[int, float]]:
    """Match clusters to one fit's centers. See `compare_clusters` and `solve_matching`."""
    return solve_matching([compare_clusters(points, labels, reference_centers)])


def compare_clusters(
    points: Floats, labels: Labels, reference_centers: Floats
) -> ClusterComparison:
    """Determine which clusters are similar enough to which reference centers to match them.

    Overlap alone is not sufficient, because the rows of a new cluster also have a nearest
    reference center.

    Args:
        points: Shape (rows, features), in the coordinates of `reference_centers`.
        labels: Shape (rows,). The cluster of each row.
        reference_centers: Shape (centers, features), with at least two centers.
    """
    unique_labels, codes = np.unique(labels, return_inverse=True)
    means = np.array(
        [points[codes == code].mean(axis=0, dtype=float) for code in range(len(unique_labels))]
    )
    distances = cdist(means, reference_centers)
    neighbor_distances = np.sort(cdist(reference_centers, reference_centers))[:, 1]
    reference_labels = assign_clusters(points, reference_centers)
    shared_counts = build_contingency_table(codes, reference_labels, distances.shape)
    sizes = shared_counts.sum(axis=1, keepdims=True)
    jaccard_indices = shared_counts / (sizes + shared_counts.sum(axis=0) - shared_counts)
    is_near = distances < _MAX_RELATIVE_DISTANCE * neighbor_distances
    can_match = is_near & (shared_counts >= _MIN_SHARED_FRACTION * sizes)
    return ClusterComparison(unique_labels, distances, jaccard_indices, can_match)


def solve_matching(comparisons: Sequence[ClusterComparison]) -> dict[int, tuple[int, float]]:
    """Match the same clusters one to one with the centers of all `comparisons`.

    The objectives, in order: the most matches, the earliest comparisons, the least total distance.

    Returns:
        By label, the index of the matched center among all the comparisons' centers, and the
        Jaccard index of the two clusters' rows. Unmatched clusters are omitted.
    """
    labels = comparisons[0].labels
    can_match = np.hstack([comparison.can_match for comparison in comparisons])
    jaccard_indices = np.hstack([comparison.jaccard_indices for comparison in comparisons])
    order_penalty = 1 + sum(comparison.distances.sum() for comparison in comparisons)
    costs = np.hstack(
        [comparison.distances + i * order_penalty for i, comparison in enumerate(comparisons)]
    )
    pairs = linear_sum_assignment(np.where(can_match, costs, costs[can_match].sum() + 1))
    return {
        int(labels[code]): (int(center_index), float(jaccard_indices[code, center_index]))
        for code, center_index in zip(*pairs, strict=True)
        if can_match[code, center_index]
    }
