"""The silhouette and the adjusted Rand index, for labels that count from 0.

They equal scikit-learn's, whose import and per-call validation take longer than the k-means fits.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

from geoab_tasks.clustering.arrays import Floats, Labels
from geoab_tasks.parallel import limit_blas_threads


def compute_silhouettes(points: Floats, labelings: Sequence[Labels]) -> list[float]:
    """Return the mean silhouette of each labeling of `points`, or 0 if it has only one label."""
    memberships = [labels[:, None] == np.unique(labels) for labels in labelings]
    with limit_blas_threads():
        distance_sums = squareform(pdist(points)) @ np.hstack(memberships, dtype=float)
    boundaries = np.cumsum([is_member.shape[1] for is_member in memberships[:-1]], dtype=int)
    return list(map(_compute_silhouette, np.hsplit(distance_sums, boundaries), memberships))


def compute_adjusted_rand_index(labels: Labels, other_labels: Labels) -> float:
    """Return the agreement of two partitions: 1 if they are equal, and about 0 by chance."""
    table = build_contingency_table(
        labels, other_labels, (labels.max() + 1, other_labels.max() + 1)
    )
    shared_pairs, pairs, other_pairs, all_pairs = (
        int((sizes * (sizes - 1)).sum()) // 2
        for sizes in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    if shared_pairs == pairs == other_pairs:
        return 1.0
    expected_pairs = pairs * other_pairs / all_pairs
    return (shared_pairs - expected_pairs) / ((pairs + other_pairs) / 2 - expected_pairs)


def build_contingency_table(
    row_labels: Labels, column_labels: Labels, shape: tuple[int, ...]
) -> NDArray[np.int64]:
    cell_indices = np.ravel_multi_index((row_labels, column_labels), shape)
    return np.bincount(cell_indices, minlength=shape[0] * shape[1]).reshape(shape)


def _compute_silhouette(distance_sums: Floats, is_member: NDArray[np.bool_]) -> float:
    """Both arguments have shape (points, clusters). A cluster's only point scores 0."""
    sizes = is_member.sum(axis=0)
    if len(sizes) < 2:
        return 0.0
    neighbor_counts = is_member @ sizes - 1
    within = distance_sums[is_member] / neighbor_counts.clip(1)
    between = np.where(is_member, np.inf, distance_sums / sizes).min(axis=1)
    scales = np.maximum(within, between)
    is_defined = (neighbor_counts > 0) & (scales > 0)
    return float(((between - within)[is_defined] / scales[is_defined]).sum() / len(is_member))
