"""The candidate clusterings, one per K, and their scores."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from geoab_tasks.clustering import KMeansFit, sweep_k
from geoab_tasks.clustering.arrays import Floats, count_distinct_rows
from geoab_tasks.clustering.criteria import compute_ccc
from geoab_tasks.clustering.scores import compute_adjusted_rand_index, compute_silhouettes
from geoab_tasks.clustering.sweep import assign_clusters
from geoab_tasks.config.segments import SegmentOptions
from geoab_tasks.errors import DataError
from geoab_tasks.parallel import call_in_parallel

CentersByK = dict[int, list[list[float]]]  # each value has shape (k, dimensions)

_MIN_CUSTOMERS_PER_SEGMENT = 10
_SILHOUETTE_SAMPLE_SIZE = 2_500
_STABILITY_SAMPLE_SIZE = 16_000


def list_candidate_ks(points: Floats, options: SegmentOptions) -> list[int]:
    """Return the configured Ks that `points` (customers, dimensions) can support, ascending.

    Raises:
        DataError: There are too few customers, or too few distinct ones, for `k` or `min_k`.
    """
    max_supported_k = compute_max_k(points)
    option_name, required_k = ("k", options.k) if options.k else ("min_k", options.min_k)
    if max_supported_k < required_k:
        raise DataError(
            f"{option_name}={required_k} is too high: {len(points):,} customers with "
            f"{count_distinct_rows(points, len(points)):,} distinct feature vectors support at "
            f"most {max_supported_k} segments. Lower {option_name}, or provide more bookings."
        )
    return sorted({*range(options.min_k, min(options.max_k, max_supported_k) + 1), required_k})


def compute_max_k(points: Floats) -> int:
    """Return the highest K that `points` (customers, dimensions) can support."""
    return count_distinct_rows(points, limit=len(points) // _MIN_CUSTOMERS_PER_SEGMENT)


def fit_candidates(
    points: Floats, ks: Sequence[int], *, small_share: float, seed: int
) -> tuple[list[KMeansFit], pd.DataFrame]:
    """Return each K's fit, and its k, sse, r_squared, ccc, small_segments, silhouette, stability.

    `small_segments` counts the clusters with less than `small_share` of the points.
    """
    stability_indices = np.random.default_rng(seed).permutation(len(points))
    stability_indices = stability_indices[:_STABILITY_SAMPLE_SIZE]
    halves = [points[indices] for indices in np.array_split(stability_indices, 2)]
    fits, *refits_by_half = call_in_parallel(
        partial(sweep_k, points, ks, seed=seed), *(partial(_refit, half, ks) for half in halves)
    )
    column_stds = points.std(axis=0, dtype=float)
    total_sum_of_squares = len(points) * float((column_stds**2).sum())
    silhouette_indices = stability_indices[:_SILHOUETTE_SAMPLE_SIZE]
    silhouettes = compute_silhouettes(
        points[silhouette_indices], [fit.labels[silhouette_indices] for fit in fits]
    )
    stability_points = points[stability_indices]

    def score_fit(index: int) -> dict[str, Any]:
        fit = fits[index]
        r_squared = 1 - fit.inertia / total_sum_of_squares
        rand_indices = [
            compute_adjusted_rand_index(
                fit.labels[stability_indices],
                assign_clusters(stability_points, refits[index].centers),
            )
            for refits in refits_by_half
        ]
        return {
            "k": fit.k,
            "sse": fit.inertia,
            "r_squared": r_squared,
            "ccc": compute_ccc(r_squared, column_stds, row_count=len(points), k=fit.k),
            "small_segments": int((np.bincount(fit.labels) < small_share * len(points)).sum()),
            "silhouette": silhouettes[index],
            "stability": np.mean(rand_indices),
        }

    return fits, pd.DataFrame(map(score_fit, range(len(fits))))


def _refit(subsample: Floats, ks: Sequence[int]) -> list[KMeansFit]:
    distinct_count = count_distinct_rows(subsample, limit=max(ks))
    return sweep_k(subsample, [min(k, distinct_count) for k in ks])
