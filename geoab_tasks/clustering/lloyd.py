"""A single k-means fit on a weighted sample: k-means++ seeding and Lloyd's algorithm.

Points are stored as columns, with a final row of ones. One matrix product then gives the distances
to all centers, and every reduction runs along contiguous memory.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geoab_tasks.clustering.arrays import Floats, Labels

_BLOCK_SIZE = 2048  # points per matrix product, so that the result stays in the CPU cache
_MAX_ITERATIONS = 300


@dataclass(frozen=True)
class Sample:
    """Weighted points in the column layout that this module's functions take."""

    columns: Floats  # (features + 1, points)
    norms: Floats  # (points,) squared Euclidean norms
    weights: Floats  # (points,) the number of rows of the full data that each point represents

    def __len__(self) -> int:
        return len(self.weights)

    def get_points(self, indices: Labels) -> Floats:
        """Return the points at `indices` as float64, with shape (len(indices), features)."""
        return self.columns[:-1, indices].T.astype(float)


def find_nearest_centers(sample: Sample, centers: Floats) -> tuple[Labels, Floats]:
    """Return each point's nearest center index and its squared distance, both (points,)."""
    coefficients = _build_distance_coefficients(centers, sample)
    center_indices = np.arange(len(centers), dtype=np.min_scalar_type(len(centers)))[:, None]
    labels = np.empty(len(sample), center_indices.dtype)
    distances = np.empty_like(sample.norms)
    for start in range(0, len(sample), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        partial_distances = coefficients @ sample.columns[:, block]
        minima = partial_distances.min(axis=0, out=distances[block])
        # Several times faster than argmin, which numpy vectorizes only along the last axis.
        is_nearest = (partial_distances == minima).view(np.uint8)
        (is_nearest * center_indices).max(axis=0, out=labels[block])
    distances += sample.norms
    return labels, distances


def seed_centers(
    sample: Sample, initial_centers: Floats, k: int, rng: np.random.Generator
) -> Floats:
    """Extend `initial_centers`, which may be empty, to shape (k, features) by greedy k-means++."""
    centers = list(initial_centers) or list(
        sample.get_points(_draw_indices(sample.weights, 1, rng))
    )
    distances = find_nearest_centers(sample, np.array(centers))[1]
    while len(centers) < k:
        indices = _draw_indices(distances * sample.weights, 2 + int(np.log(k)), rng)
        candidates = sample.get_points(indices)
        partial_distances = _build_distance_coefficients(candidates, sample) @ sample.columns
        candidate_distances = np.minimum(partial_distances + sample.norms, distances)
        best_index = (candidate_distances @ sample.weights).argmin()
        centers.append(candidates[best_index])
        distances = candidate_distances[best_index]
    return np.array(centers)


def refine_centers(sample: Sample, centers: Floats, tolerance: float) -> tuple[float, Floats]:
    """Run Lloyd's algorithm from `centers` (k, features). Return the inertia and the centers.

    Iteration stops when a step reduces the inertia by at most the fraction `tolerance`.
    """
    k = len(centers)
    labels, distances = find_nearest_centers(sample, centers)
    # The last column, from the row of ones, is each cluster's total weight.
    cluster_sums = _sum_by_cluster(sample.columns, _encode_one_hot(labels, k) * sample.weights)
    for _ in range(_MAX_ITERATIONS):
        inertia = float(distances @ sample.weights)
        sizes = cluster_sums[:, -1]
        is_empty = sizes < 0.5
        previous_centers = centers
        centers = cluster_sums[:, :-1] / np.maximum(sizes, 0.5)[:, None]
        if is_empty.any():
            centers[is_empty] = sample.get_points(np.argsort(distances)[-is_empty.sum() :])
        reduction = float(sizes @ ((centers - previous_centers) ** 2).sum(axis=1))
        if reduction <= tolerance * inertia and not is_empty.any():
            return inertia - reduction, centers
        previous_labels = labels
        labels, distances = find_nearest_centers(sample, centers)
        changed = np.flatnonzero(labels != previous_labels)
        if not len(changed):
            break
        delta = _encode_one_hot(labels[changed], k) - _encode_one_hot(previous_labels[changed], k)
        cluster_sums += _sum_by_cluster(
            sample.columns.take(changed, axis=1), delta * sample.weights[changed]
        )
    return float(distances @ sample.weights), centers


def _build_distance_coefficients(centers: Floats, sample: Sample) -> Floats:
    """Return C such that `C @ sample.columns + sample.norms` holds the squared distances."""
    coefficients = np.empty((len(centers), len(sample.columns)), sample.columns.dtype)
    coefficients[:, :-1] = -2 * centers
    coefficients[:, -1] = np.einsum("ij,ij->i", centers, centers)
    return coefficients


def _encode_one_hot(labels: Labels, k: int) -> NDArray[np.int8]:
    is_member: NDArray[np.bool_] = labels == np.arange(k, dtype=labels.dtype)[:, None]
    return is_member.view(np.int8)


def _sum_by_cluster(columns: Floats, membership_weights: Floats) -> Floats:
    return (membership_weights @ columns.T).astype(float)


def _draw_indices(weights: Floats, count: int, rng: np.random.Generator) -> Labels:
    cumulative = np.maximum(weights, 0).cumsum(dtype=float)
    return np.asarray(cumulative.searchsorted(rng.random(count) * cumulative[-1]))
