"""The cubic clustering criterion (CCC), which compares fits with different K."""

import numpy as np
from numpy.typing import ArrayLike

from geoab_tasks.clustering.arrays import Floats, validate_points
from geoab_tasks.errors import DataError


def cubic_clustering_criterion(features: ArrayLike, labels: ArrayLike) -> float:
    """Return Sarle's CCC: the scaled excess of R² over its expectation for uniform data.

    Args:
        features: Shape (rows, columns). Constant columns are ignored.
        labels: Shape (rows,), of any sortable type.

    Raises:
        DataError: `features` is invalid or constant, `labels` has the wrong shape, or the
            cluster count is not between 2 and rows - 1.
    """
    points = validate_points(features).astype(float, copy=False)
    unique_labels, codes = np.unique(labels, return_inverse=True)
    row_count, k = len(points), len(unique_labels)
    if codes.shape != (row_count,):
        raise DataError(f"labels must have shape ({row_count},); got {codes.shape}.")
    if not 1 < k < row_count:
        raise DataError(f"labels must have 2 to {row_count - 1} distinct values; got {k}.")
    centered = (points - points.mean(axis=0))[:, np.ptp(points, axis=0) > 0]
    if not centered.size:
        raise DataError(f"All {points.shape[1]} columns of features are constant.")
    cluster_sums = np.column_stack([np.bincount(codes, column) for column in centered.T])
    between_sum_of_squares = (cluster_sums**2 / np.bincount(codes)[:, None]).sum()
    r_squared = float(between_sum_of_squares / (centered**2).sum())
    return compute_ccc(r_squared, centered.std(axis=0), row_count=row_count, k=k)


def compute_ccc(r_squared: float, column_stds: Floats, *, row_count: int, k: int) -> float:
    """Return the CCC of a fit from its R² and the standard deviation of each column."""
    stds = np.sort(column_stds[column_stds > 0])[::-1]
    # The null model divides a hyperbox into k hypercubes, along those dimensions that are at
    # least one hypercube wide.
    for dimensions in range(min(len(stds), k - 1), 0, -1):
        widths = stds / np.exp((np.log(stds[:dimensions]).sum() - np.log(k)) / dimensions)
        if widths[dimensions - 1] >= 1:
            break
    within = (1 / (row_count + widths[:dimensions])).sum()
    within += (widths**2 / (row_count + widths))[dimensions:].sum()
    expected_r_squared = 1 - (
        within / (widths**2).sum() * (row_count - k) ** 2 / row_count * (1 + 4 / row_count)
    )
    unexplained = max(1 - r_squared, np.finfo(float).eps)
    return float(
        np.log((1 - expected_r_squared) / unexplained)
        * np.sqrt(row_count * dimensions / 2)
        / (0.001 + expected_r_squared) ** 1.2
    )
