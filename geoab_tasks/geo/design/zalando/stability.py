"""How much a k-means clustering of locations depends on its initial centres."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.clustering.lloyd import Sample, find_nearest_centers, refine_centers, seed_centers
from geoab_tasks.geo.data.arrays import Mask
from geoab_tasks.geo.design.zalando.clusters import to_points_km
from geoab_tasks.parallel import limit_blas_threads, map_in_parallel


@dataclass(frozen=True, eq=False)
class Stability:
    sse: Floats  # (restarts,), in km²
    drift_km: pd.Series  # by cluster: the mean distance from its centroid to a restart's
    switch_rate: pd.Series  # by location: the share of restarts that put it in another cluster


def measure_stability(
    locations: pd.DataFrame, clusters: pd.Series, *, restarts: int = 1000, seed: int = 0
) -> Stability:
    """Compare `clusters`, indexed by location_id, with `restarts` runs from k-means++ starts."""
    clusters = clusters.sort_index()
    points = to_points_km(locations.loc[clusters.index])
    points -= points.mean(axis=0)
    labels, cluster_ids = pd.factorize(clusters, sort=True)
    centroids = pd.DataFrame(points).groupby(labels).mean().to_numpy()
    ones = np.ones(len(points))
    sample = Sample(np.vstack([points.T, ones]), (points**2).sum(axis=1), ones)

    rng = np.random.default_rng(seed)

    def compare_restart(initial_centers: Floats) -> tuple[float, Floats, Mask]:
        sse, centers = refine_centers(sample, initial_centers, 0.0)
        squared_distances = ((centroids[:, None] - centers) ** 2).sum(axis=2)
        rows, matched = linear_sum_assignment(squared_distances)
        has_switched = find_nearest_centers(sample, centers[matched])[0] != labels
        return sse, np.sqrt(squared_distances[rows, matched]), has_switched

    with limit_blas_threads():
        starts = [
            seed_centers(sample, np.empty((0, 0)), len(centroids), rng) for _ in range(restarts)
        ]
        sses, drifts_km, switches = zip(*map_in_parallel(compare_restart, starts), strict=True)
    return Stability(
        sse=np.array(sses).clip(0),
        drift_km=pd.Series(sum(drifts_km) / restarts, cluster_ids),
        switch_rate=pd.Series(sum(switches) / restarts, clusters.index),
    )
