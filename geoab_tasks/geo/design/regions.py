"""Groups locations into regions so far apart that any assignment of them keeps the separation."""

import heapq
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from geoab_tasks.geo.data.arrays import Floats, Ints, Mask, SerializableInts
from geoab_tasks.geo.data.distances import to_chord_length
from geoab_tasks.geo.design.inputs import DesignInputs

BUFFER = -1
# In place of the label of the one region that is near a location:
_NO_REGION = -1
_CONFLICT = -2


@dataclass(frozen=True, eq=False)
class Regions:
    """Locations in different regions are at least `separation_km` apart.

    Regions of whole groups may touch: their buffers depend on the arms, and lie in the control.
    """

    labels: SerializableInts  # (locations,): from 0 by descending volume, or BUFFER
    separation_km: float

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    def sum_by_region(self, values: Floats) -> Floats:
        """Sum (locations, columns) into (regions, columns)."""
        totals = np.zeros((self.k + 1, values.shape[1]))  # the last row receives BUFFER
        np.add.at(totals, self.labels, values)
        return totals[:-1]

    def mask_regions(self, is_member: Mask) -> Mask:
        """(regions,): whether each region has a location in `is_member`."""
        return np.isin(np.arange(self.k), self.labels[is_member])


def list_candidate_ks(location_count: int) -> list[int]:
    """Return `location_count`, then its successive halves down to three."""
    halves = (location_count >> shift for shift in range(1, location_count.bit_length()))
    return [location_count, *(k for k in halves if k > 2)]


def bisect_clusters(points: Floats, shares: Floats, ks: Collection[int]) -> dict[int, Ints]:
    """Bisecting k-means, which always splits the cluster of most volume. Return labels by K."""
    labels_by_k = {k: np.arange(len(points)) for k in ks if k >= len(points)}
    labels = np.zeros(len(points), dtype=np.intp)
    heap = [(0.0, 0, np.arange(len(points)))]
    for new_label in range(1, max(set(ks) - set(labels_by_k), default=1)):
        _, label, indices = heapq.heappop(heap)
        first, second = _split_cluster(points[indices], shares[indices] + 1e-12)
        labels[indices[second]] = new_label
        for part_label, part in (label, indices[first]), (new_label, indices[second]):
            if len(part) > 1:
                heapq.heappush(heap, (-shares[part].sum(), part_label, part))
        if new_label + 1 in ks:
            labels_by_k[new_label + 1] = labels.copy()
    return labels_by_k


def cluster_targets(inputs: DesignInputs, ks: Collection[int]) -> dict[int, Ints]:
    """Bisect the locations, or the groups by their centroids. Return the locations' labels by K."""
    assert inputs.points is not None
    if inputs.groups is None:
        return bisect_clusters(inputs.points, inputs.shares, ks)
    labels, weights = inputs.groups.labels, inputs.shares + 1e-15
    shares = np.bincount(labels, weights).astype(float)
    sums = np.column_stack([np.bincount(labels, weights * axis) for axis in inputs.points.T])
    labels_by_k = bisect_clusters(sums / shares[:, None], shares, ks)
    return {k: group_labels[labels] for k, group_labels in labels_by_k.items()}


def build_regions(
    inputs: DesignInputs, cluster_labels: Ints, separation_km: float, max_share: float
) -> Regions:
    """Give each forced location or group its own region, then enforce `separation_km` with buffers.

    A region takes in nearby locations of other clusters until it has `max_share` of the market.
    """
    targets = inputs.target_labels
    is_forced = np.isin(targets, targets[inputs.is_forced_test | inputs.is_forced_control])
    labels = np.where(is_forced, len(targets) + targets, cluster_labels)
    if separation_km > 0 and inputs.groups:
        labels = _merge_adjacent_clusters(inputs, labels, separation_km)
    elif separation_km > 0:
        labels = _separate_clusters(inputs, labels, separation_km, max_share)
    is_kept = labels != BUFFER
    volumes = np.bincount(labels[is_kept], inputs.shares[is_kept] + 1e-15)
    ranks = np.argsort(np.argsort(-volumes, kind="stable"))
    return Regions(np.where(is_kept, ranks[labels], BUFFER), separation_km)


def _split_cluster(points: Floats, weights: Floats) -> list[Ints]:
    """Return the indices of the optimal two-means partition along the first principal axis."""
    centered = points - weights @ points / weights.sum()
    axis = np.linalg.eigh((centered.T * weights) @ centered)[1][:, -1]
    projections = centered @ axis
    order = np.argsort(projections, kind="stable")
    masses = np.cumsum(weights[order])[:-1]
    moments = np.cumsum((weights * projections)[order])[:-1]
    between_variances = moments**2 / (masses * np.maximum(weights.sum() - masses, 1e-15))
    return np.split(order, [between_variances.argmax() + 1])


def _merge_adjacent_clusters(
    inputs: DesignInputs, cluster_labels: Ints, separation_km: float
) -> Ints:
    """Merge clusters of groups wherever a buffer cannot separate them.

    Only a control can become a buffer: not a forced one, and no location between two cells.
    """
    groups, radius = inputs.groups, to_chord_length(separation_km)
    assert groups is not None
    assert inputs.points is not None
    cluster_by_group = np.zeros(groups.count, dtype=np.intp)
    cluster_by_group[groups.labels] = cluster_labels
    member_clusters = cluster_by_group[groups.member_labels]
    tree, components = KDTree(groups.member_points), DisjointSet(cluster_labels)
    for index in np.flatnonzero(inputs.is_forced_control | (inputs.options.cells > 1)):
        neighbors = tree.query_ball_point(inputs.points[index], radius)
        for cluster_label in np.unique(member_clusters[neighbors]):
            components.merge(cluster_labels[index], cluster_label)
    return np.array([components[cluster_label] for cluster_label in cluster_labels])


def _separate_clusters(
    inputs: DesignInputs, cluster_labels: Ints, separation_km: float, max_share: float
) -> Ints:
    """Label locations by descending share. One near a region joins it; one near two is a buffer."""
    assert inputs.points is not None
    tree, radius = KDTree(inputs.points), to_chord_length(separation_km)
    is_forced = inputs.is_forced_test | inputs.is_forced_control
    labels = np.full(len(cluster_labels), BUFFER)
    nearby_labels = np.full(len(cluster_labels), _NO_REGION)
    volumes = np.zeros(cluster_labels.max() + 1)
    for index in np.lexsort((-inputs.shares, ~is_forced)):
        cluster_label = cluster_labels[index]
        label = cluster_label if nearby_labels[index] == _NO_REGION else nearby_labels[index]
        neighbors = np.array(tree.query_ball_point(inputs.points[index], radius))
        if label == _CONFLICT and is_forced[index]:  # it cannot be a buffer, so the regions merge
            label, merged = cluster_label, np.setdiff1d(labels[neighbors], [BUFFER])
            labels[np.isin(labels, merged)] = nearby_labels[np.isin(nearby_labels, merged)] = label
            volumes[label] = volumes[merged].sum()
        elif label == _CONFLICT or (
            label != cluster_label
            and not is_forced[index]
            and volumes[label] + inputs.shares[index] > max_share
        ):
            continue
        labels[index] = label
        volumes[label] += inputs.shares[index]
        is_compatible = (nearby_labels[neighbors] == _NO_REGION) | (
            nearby_labels[neighbors] == label
        )
        nearby_labels[neighbors] = np.where(is_compatible, label, _CONFLICT)
    return labels
