"""Array types and input checks for the clustering functions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoab_tasks.errors import DataError

Floats = NDArray[np.floating[Any]]
Labels = NDArray[np.integer[Any]]


def validate_points(features: ArrayLike) -> Floats:
    """Return `features` as a 2-D array: float32 if it is float32, and float64 otherwise.

    Raises:
        DataError: `features` is empty, is not 2-D, or has a value that is not a finite number.
    """
    points = np.asarray(features)
    if points.ndim != 2 or not points.size:
        raise DataError(f"features must be a non-empty 2-D array; got shape {points.shape}.")
    if points.dtype != np.float32:
        try:
            points = points.astype(float, copy=False)
        except (TypeError, ValueError) as error:
            raise DataError(f"features must be numeric: {error}") from None
    if not np.isfinite(points).all():
        column_indices = np.flatnonzero(~np.isfinite(points).all(axis=0)).tolist()
        raise DataError(f"features has NaN or infinite values in columns {column_indices}.")
    return points


def count_distinct_rows(points: Floats, limit: int) -> int:
    """Return the number of distinct rows, or `limit` if there are more."""
    rows: set[bytes] = set()
    for row in points + 0.0:  # which turns -0.0 into 0.0
        if len(rows) >= limit:
            break
        rows.add(row.tobytes())
    return len(rows)
