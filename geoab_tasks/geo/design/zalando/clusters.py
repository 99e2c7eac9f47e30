"""K-means on locations by distance, and the scores by which the Zalando method chooses K.

`locations` has latitude, longitude and daily_orders, and is indexed by location_id.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geoab_tasks.clustering import sweep_k
from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.arrays import Floats
from geoab_tasks.geo.data.distances import EARTH_RADIUS_KM, to_unit_vectors
from geoab_tasks.geo.design.method import Clustering, Clusterings

# The SSE curve is flat once one more cluster removes less than this share of the SSE at K = 1.
MIN_SSE_REDUCTION = 0.01


def to_points_km(locations: pd.DataFrame) -> Floats:
    """Return Cartesian coordinates in km, (locations, 3)."""
    return EARTH_RADIUS_KM * to_unit_vectors(locations["latitude"], locations["longitude"])


def count_distinct_points(locations: pd.DataFrame) -> int:
    """Count coordinates that differ by a metre or more."""
    return len(np.unique(to_points_km(locations).round(3), axis=0))


def sweep_kmeans(
    locations: pd.DataFrame, *, max_k: int = 20, fixed_k: int | None = None, seed: int = 0
) -> Clusterings:
    """Cluster for K from 1 to `max_k`, and `fixed_k`. Labels count from 1, by descending orders.

    Raises DataError if there are fewer distinct coordinates than 2 or `fixed_k`.
    """
    distinct_count, required_count = count_distinct_points(locations), fixed_k or 2
    if distinct_count < required_count:
        raise DataError(
            f"k = {required_count} requires as many usable locations with different coordinates, "
            f"and there are {distinct_count}."
        )
    ks = sorted({*range(1, min(max_k, distinct_count) + 1), fixed_k or 1})
    clusterings = {}
    for fit in sweep_k(to_points_km(locations), ks, seed=seed):
        labels = renumber_by_volume(
            pd.Series(fit.labels, locations.index), locations["daily_orders"]
        )
        clusterings[fit.k] = Clustering(labels.to_numpy(), float(fit.inertia))
    return clusterings


def score_clusterings(locations: pd.DataFrame, clusterings: Clusterings) -> pd.DataFrame:
    """Return k, sse (km²), order_balance and in_elbow_range, with one row per K."""
    orders = locations["daily_orders"]
    rows = [
        (k, clustering.sse_km2, compute_order_balance(orders.groupby(clustering.labels).sum()))
        for k, clustering in sorted(clusterings.items())
    ]
    scores = pd.DataFrame(rows, columns=["k", "sse", "order_balance"])
    return scores.assign(in_elbow_range=scores["k"].isin(find_elbow_range(scores)))


def renumber_by_volume(groups: pd.Series, volumes: pd.Series) -> pd.Series:
    """Renumber groups from 1, by descending total volume."""
    ranks = volumes.groupby(groups).sum().rank(method="first", ascending=False)
    return groups.map(ranks).astype(int)


def compute_order_balance(volumes: ArrayLike) -> float:
    """Return the coefficient of variation. The variance would fall with every added cluster."""
    volumes = np.asarray(volumes, float)
    return float(volumes.std() / (volumes.mean() or 1))


def find_elbow_range(scores: pd.DataFrame) -> range:
    """Return the values of K from the knee of the SSE curve to where the curve is flat."""
    ks, sse = scores["k"].to_numpy(), scores["sse"].to_numpy() / scores["sse"].max()
    depths_below_chord = np.interp(ks, ks[[0, -1]], sse[[0, -1]]) - sse
    knee_k = max(2, int(ks[depths_below_chord.argmax()]))
    last_steep_k = int(ks[1:][-np.diff(sse) / np.diff(ks) >= MIN_SSE_REDUCTION].max(initial=2))
    return range(min(knee_k, last_steep_k), last_steep_k + 1)


def select_balanced_k(scores: pd.DataFrame) -> int:
    """Return the K in the elbow range with the lowest order_balance."""
    return int(scores[scores["in_elbow_range"]].set_index("k")["order_balance"].idxmin())
