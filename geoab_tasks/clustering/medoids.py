"""Partitioning around medoids (PAM; Kaufman and Rousseeuw, 1990), for weighted points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from geoab_tasks.errors import DataError

MAX_POINTS = 5_000  # the full distance matrix is held in memory


@dataclass(frozen=True)
class MedoidsFit:
    medoids: NDArray[np.intp]  # (k,) row indices of the points, ascending
    labels: NDArray[np.intp]  # (rows,) the index in `medoids` of each point's medoid
    cost: float  # weighted sum of the distances from the points to their medoids


def fit_medoids(points: ArrayLike, k: int, *, weights: ArrayLike | None = None) -> MedoidsFit:
    """Select `k` points as medoids, such that no single swap reduces the cost.

    Args:
        points: Shape (rows, features), with at most MAX_POINTS rows. Distances are Euclidean.
        k: The number of medoids, from 1 to the row count.
        weights: Shape (rows,), non-negative. By default, all 1.

    Raises:
        DataError: An argument has the wrong shape, or a non-finite or out-of-range value.
    """
    points = np.asarray(points, dtype=float)
    if points.ndim != 2:
        raise DataError(f"points must be a 2-D array; got shape {points.shape}.")
    if invalid_count := (~np.isfinite(points)).sum():
        raise DataError(f"points has NaN or infinite values: {invalid_count} of {points.size}.")
    row_count = len(points)
    if not 1 <= k <= row_count <= MAX_POINTS:
        raise DataError(
            f"Expected 1 <= k <= len(points) <= {MAX_POINTS:,}; "
            f"got k={k} and len(points)={row_count:,}."
        )
    weights = np.ones(row_count) if weights is None else np.asarray(weights, dtype=float)
    if weights.shape != (row_count,):
        raise DataError(f"weights must have shape ({row_count},); got {weights.shape}.")
    if len(invalid_weights := weights[~(np.isfinite(weights) & (weights >= 0))]):
        raise DataError(f"weights must be finite and non-negative; got {invalid_weights[0]}.")

    distances = cdist(points, points)
    medoids = np.sort(_swap_medoids(distances, weights, _build_medoids(distances, weights, k)))
    labels = distances[medoids].argmin(axis=0)
    return MedoidsFit(medoids, labels, float(distances[medoids].min(axis=0) @ weights))


def _build_medoids(
    distances: NDArray[np.float64], weights: NDArray[np.float64], k: int
) -> list[int]:
    """PAM's BUILD phase: greedily add the medoid that minimizes the cost."""
    medoids: list[int] = []
    nearest_distances = np.full(len(distances), np.inf)
    for _ in range(k):
        costs = np.minimum(distances, nearest_distances) @ weights
        costs[medoids] = np.inf
        medoids.append(int(costs.argmin()))
        nearest_distances = np.minimum(nearest_distances, distances[medoids[-1]])
    return medoids


def _swap_medoids(
    distances: NDArray[np.float64], weights: NDArray[np.float64], medoids: list[int]
) -> list[int]:
    """PAM's SWAP phase. One matrix product evaluates the cost of every possible swap."""
    while len(medoids) > 1:
        nearest, second_nearest = np.sort(distances[medoids], axis=0)[:2]
        membership = np.eye(len(medoids))[distances[medoids].argmin(axis=0)] * weights[:, None]
        # Each point's distance after adding a candidate, if its own medoid is kept or removed.
        if_kept = np.minimum(distances, nearest)
        if_removed = np.minimum(distances, second_nearest)
        costs = (if_kept @ weights)[:, None] + (if_removed - if_kept) @ membership
        point_index, medoid_index = divmod(int(costs.argmin()), len(medoids))
        if costs[point_index, medoid_index] >= (nearest @ weights) * (1 - 1e-12):
            break
        medoids[medoid_index] = point_index
    return medoids
