"""Merges small clusters into regions, and selects the regions and buffers of the test arm.

`locations` has name, latitude, longitude and daily_orders. All is indexed by location_id.
"""

import math
from collections.abc import Collection

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.arrays import Floats, Ints
from geoab_tasks.geo.data.distances import find_nearest
from geoab_tasks.geo.data.locations import select_points
from geoab_tasks.geo.design.feasibility import InfeasibleDesignError
from geoab_tasks.geo.design.zalando.clusters import renumber_by_volume, to_points_km


def merge_small_clusters(
    locations: pd.DataFrame, clusters: pd.Series, *, min_daily_orders: float
) -> pd.Series:
    """Return each location's region, from 1 by descending orders. At least two regions remain.

    The smallest group joins the one with the nearest centroid, until all have enough orders.
    """
    locations = locations.loc[clusters.index]
    points = pd.DataFrame(to_points_km(locations), locations.index)
    regions = clusters
    while True:
        volumes = locations["daily_orders"].groupby(regions).sum()
        if len(volumes) <= 2 or volumes.min() >= min_daily_orders:
            return renumber_by_volume(regions, locations["daily_orders"])
        smallest = volumes.idxmin()
        centroids = points.groupby(regions).mean()
        squared_distances = ((centroids.drop(smallest) - centroids.loc[smallest]) ** 2).sum(axis=1)
        regions = regions.replace(smallest, squared_distances.idxmin())


def align_clusters(locations: pd.DataFrame, clusters: pd.Series, group_labels: Ints) -> pd.Series:
    """Move each group to the cluster that has most of its orders.

    Raises DataError if that leaves a single cluster.
    """
    orders = locations["daily_orders"].groupby([group_labels, clusters]).sum()
    cluster_by_group = orders.unstack(fill_value=-1).idxmax(axis=1)
    if cluster_by_group.nunique() < 2:
        raise DataError(
            "Every group of group_by has most of its orders in the same k-means cluster. "
            'Raise k, or use method = "search".'
        )
    return pd.Series(cluster_by_group.to_numpy()[group_labels], clusters.index)


def get_region_names(locations: pd.DataFrame, regions: pd.Series) -> pd.Series:
    """Name each region after its location with most orders. A duplicate name gets the id added."""
    largest_ids = (
        locations.loc[regions.index, "daily_orders"].sort_index().groupby(regions).idxmax()
    )
    names = largest_ids.map(locations["name"])
    return names.mask(names.duplicated(keep=False), names + " (" + largest_ids + ")")


def choose_test_regions(
    locations: pd.DataFrame,
    regions: pd.Series,
    *,
    force_test: Collection[str] = (),
    force_control: Collection[str] = (),
) -> set[int]:
    """Return the regions of `force_test`, or else the largest without one of `force_control`.

    Raises DataError if the forced locations share a region, or leave an arm empty.
    """
    test_regions, control_regions = (
        set(regions[list(location_ids)].tolist()) for location_ids in (force_test, force_control)
    )
    names = get_region_names(locations, regions)
    if conflicts := sorted(test_regions & control_regions):
        raise DataError(
            f"The region {names[conflicts[0]]} has locations of both force_test and force_control. "
            "Raise k, or lower min_region_daily_orders, to separate them."
        )
    if len(names) in (len(test_regions), len(control_regions)):
        option = "force_test" if test_regions else "force_control"
        raise DataError(f"{option} has locations in every region, so the other arm would be empty.")
    volumes = locations["daily_orders"].groupby(regions).sum()
    return test_regions or {int(volumes.drop(list(control_regions)).idxmax())}


def find_buffers(
    locations: pd.DataFrame,
    treated_points: Floats,
    other_ids: pd.Index,
    *,
    separation_km: float,
    force_control: Collection[str] = (),
) -> pd.Index:
    """Return the `other_ids` within `separation_km` of one of `treated_points`.

    Raises InfeasibleDesignError if those are all of them, or include one of `force_control`.
    """
    distances_km, _ = find_nearest(select_points(locations, other_ids), treated_points)
    is_buffer, is_forced = distances_km < separation_km, other_ids.isin(force_control)
    if is_buffer.all() or (is_buffer & is_forced).any():
        limit_km = distances_km[is_forced].min() if is_forced.any() else distances_km.max()
        nearest_km = math.floor(10 * limit_km) / 10
        raise InfeasibleDesignError(
            f"min_separation_km = {separation_km:g} excludes required control locations. "
            f"The nearest feasible value is min_separation_km = {nearest_km:g}.",
            "min_separation_km",
            nearest_km,
        )
    return other_ids[is_buffer]
