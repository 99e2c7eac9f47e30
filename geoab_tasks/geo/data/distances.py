"""Great-circle distances, on unit vectors: degrees distort near the poles and the date line."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from geoab_tasks.geo.data.arrays import Floats, Ints

EARTH_RADIUS_KM = 6371.0088


def to_unit_vectors(latitude: ArrayLike, longitude: ArrayLike) -> Floats:
    """Convert degrees to (points, 3). Euclidean distance on these is monotone in arc length."""
    north = np.radians(np.asarray(latitude, dtype=float))
    east = np.radians(np.asarray(longitude, dtype=float))
    return np.stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1
    )


def find_nearest(points: Floats, others: Floats) -> tuple[Floats, Ints]:
    """Return each unit vector's distance in km to the nearest of `others`, and that one's index."""
    chord_lengths, indices = KDTree(others).query(points)
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord_lengths / 2, 1))), indices


def to_chord_length(distance_km: float) -> float:
    """Return the Euclidean distance between unit vectors that are `distance_km` apart."""
    return float(2 * np.sin(min(distance_km / EARTH_RADIUS_KM, np.pi) / 2))
