"""K-means for a range of K in one pass.

All starts are refined on a small sample, the best few on a larger one, and only the best on the
largest. Each K is also warm-started from the solutions for the adjacent Ks.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from geoab_tasks.clustering.arrays import Floats, Labels, validate_points
from geoab_tasks.clustering.lloyd import Sample, find_nearest_centers, refine_centers, seed_centers
from geoab_tasks.errors import DataError
from geoab_tasks.parallel import limit_blas_threads


@dataclass(frozen=True)
class _Round:
    sample_size: int
    tolerance: float
    retained_starts: int


_SEARCH_ROUNDS = (_Round(4_000, 5e-4, 3), _Round(24_000, 3e-5, 1))
_FINAL_ROUND = _Round(160_000, 5e-6, 1)
_REFIT_TOLERANCE = 1e-3
_COLD_STARTS = 8
_WARM_STARTS = 4
_MERGE_STARTS = 2
_BLOCK_SIZE = 4096  # rows per block, so that a block stays in the CPU cache

_Solution = tuple[float, Floats]  # inertia, centers


@dataclass(frozen=True, eq=False)
class KMeansFit:
    """Clusters are numbered by descending size, with ties ordered by their centers."""

    k: int
    centers: Floats  # (k, features)
    labels: Labels  # (rows,)
    inertia: float  # the sum of squared distances from each row to its center


def sweep_k(features: ArrayLike, ks: Iterable[int], *, seed: int = 0) -> list[KMeansFit]:
    """Fit k-means for each K in `ks`, and return the fits in that order.

    The result depends on the rows, their order, `ks` and `seed`, but not on the thread count.

    Args:
        features: Shape (rows, columns). float32 input is processed in float32.
        ks: The cluster counts, each at least 1.
        seed: Seeds the subsamples and the k-means++ starts.

    Raises:
        DataError: `features` is not a 2-D array of finite numbers, `ks` is empty, or a K is
            below 1 or above the number of distinct rows.
    """
    points, ks = validate_points(features), list(ks)
    if not ks or min(ks) < 1:
        raise DataError(f"ks must be non-empty, with every value at least 1; got {ks}.")
    if max(ks) > len(points):
        raise DataError(f"k={max(ks)} exceeds the row count of features, {len(points)}.")

    rng = np.random.default_rng(seed)
    with limit_blas_threads():
        full_sample, origin = _center_points(points)
        sizes = [round_.sample_size for round_ in (*_SEARCH_ROUNDS, _FINAL_ROUND)]
        *samples, final_sample = _draw_nested_samples(full_sample, sizes, rng)
        centers_by_k = _search_centers(samples, sorted(set(ks)), rng)
        tolerance = 0.0 if samples[-1] is full_sample else _FINAL_ROUND.tolerance
        fits = {
            k: _build_fit(full_sample, refine_centers(final_sample, centers, tolerance)[1], origin)
            for k, centers in centers_by_k.items()
        }
    return [fits[k] for k in ks]


def refit_centers(features: ArrayLike, centers: Floats) -> KMeansFit:
    """Run Lloyd's algorithm on `features` (rows, columns) from `centers` only, without restarts."""
    with limit_blas_threads():
        sample, origin = _center_points(validate_points(features))
        refined_centers = refine_centers(sample, centers - origin, _REFIT_TOLERANCE)[1]
        return _build_fit(sample, refined_centers, origin)


def assign_clusters(points: Floats, centers: Floats) -> Labels:
    """Return the index of each row's nearest center, with shape (rows,).

    It avoids a matrix product, whose rounding would depend on the other rows in the batch.
    """
    distances = np.empty((len(centers), len(points)), points.dtype)
    for start in range(0, len(points), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        for index, center in enumerate(centers.astype(points.dtype)):
            offsets = points[block] - center
            distances[index, block] = np.einsum("ij,ij->i", offsets, offsets)
    return np.asarray(distances.argmin(axis=0))


def _center_points(points: Floats) -> tuple[Sample, Floats]:
    """Subtract the approximate mean, to limit cancellation error. Return the sample and mean."""
    origin = points[:: 1 + len(points) // 10_000].mean(axis=0, dtype=float).astype(points.dtype)
    columns = np.ones((points.shape[1] + 1, len(points)), points.dtype)
    for start in range(0, len(points), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        columns[:-1, block] = (points[block] - origin).T
    norms = np.einsum("ij,ij->j", columns[:-1], columns[:-1])
    return Sample(columns, norms, np.ones_like(norms)), origin


def _draw_nested_samples(
    full_sample: Sample, sizes: list[int], rng: np.random.Generator
) -> list[Sample]:
    """Use importance sampling by squared norm, so that small samples include the outliers."""
    importance = full_sample.norms + (full_sample.norms.mean() or 1)
    importance /= importance.sum()
    uniform_draws = rng.random(len(full_sample), dtype=np.float32)

    def draw_sample(size: int) -> Sample:
        indices = np.flatnonzero(uniform_draws < size * importance)
        weights = 1 / np.minimum(size * importance[indices], 1)
        columns = full_sample.columns.take(indices, axis=1)
        return Sample(columns, full_sample.norms[indices], weights)

    return [draw_sample(size) if size < len(full_sample) else full_sample for size in sizes]


def _search_centers(
    samples: list[Sample], ks: list[int], rng: np.random.Generator
) -> dict[int, Floats]:
    """Search ascending `ks` by adding centers, then descending `ks` by merging two centers."""
    solutions: dict[int, _Solution] = {}
    no_centers: Floats = np.empty((0, 0))
    previous_centers = no_centers
    for k in ks:
        initial_centers = [no_centers] * _COLD_STARTS + [previous_centers] * _WARM_STARTS
        starts = [seed_centers(samples[0], centers, k, rng) for centers in initial_centers]
        solutions[k] = _select_best_start(samples, starts)
        previous_centers = solutions[k][1]
    for k in reversed(ks):
        if k + 1 in solutions:
            starts = _build_merged_starts(samples[0], solutions[k + 1][1])
            candidate = _select_best_start(samples, starts)
            solutions[k] = min(solutions[k], candidate, key=lambda solution: solution[0])
    return {k: centers for k, (_, centers) in solutions.items()}


def _select_best_start(samples: list[Sample], starts: list[Floats]) -> _Solution:
    for sample, round_ in zip(samples, _SEARCH_ROUNDS, strict=True):
        solutions = [refine_centers(sample, centers, round_.tolerance) for centers in starts]
        solutions.sort(key=lambda solution: solution[0])
        starts = [centers for _, centers in solutions[: round_.retained_starts]]
    return solutions[0]


def _build_merged_starts(sample: Sample, centers: Floats) -> list[Floats]:
    """Return starts with one center fewer, by merging the pairs with the lowest Ward cost."""
    labels = find_nearest_centers(sample, centers)[0]
    sizes = np.bincount(labels, sample.weights, len(centers)) + 1e-9
    left, right = np.triu_indices(len(centers), 1)
    squared_distances = ((centers[left] - centers[right]) ** 2).sum(axis=1)
    costs = squared_distances * sizes[left] * sizes[right] / (sizes[left] + sizes[right])
    pairs = [[left[i], right[i]] for i in np.argsort(costs, kind="stable")[:_MERGE_STARTS]]
    return [
        np.vstack([np.delete(centers, pair, 0), np.average(centers[pair], 0, sizes[pair])])
        for pair in pairs
    ]


def _build_fit(full_sample: Sample, centers: Floats, origin: Floats) -> KMeansFit:
    k = len(centers)
    labels, distances = find_nearest_centers(full_sample, centers)
    sizes = np.bincount(labels, minlength=k)
    if not sizes.all():  # the subsamples may lack some rare points
        centers = refine_centers(full_sample, centers, 0.0)[1]
        labels, distances = find_nearest_centers(full_sample, centers)
        sizes = np.bincount(labels, minlength=k)
    if not sizes.all():
        raise DataError(f"Cannot fit k={k} clusters: features has fewer than {k} distinct rows.")
    order = np.lexsort((*centers.T[::-1], -sizes))
    return KMeansFit(
        k=k,
        centers=centers[order] + origin,
        labels=order.argsort().astype(np.int32).take(labels),
        inertia=max(float(distances.sum(dtype=float)), 0.0),
    )
