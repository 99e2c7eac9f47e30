"""Partitions the map's nodes into clusters, selects their number, and keeps their ids stable.

A cluster's label is its index in 0..k-1. Its id persists between runs and is never reused.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from geoab_tasks.clustering.medoids import fit_medoids
from geoab_tasks.site.arrays import Floats, Ints, sum_by_group
from geoab_tasks.site.visitors.kohonen import VisitorMap
from geoab_tasks.site.visitors.mixture import FeatureSpace

MAX_CLUSTERS = 8
MIN_CLUSTER_VISITORS = 50
MIN_CLUSTER_SHARE = 0.02
INITIAL_CLUSTER_COUNTS = (4, 8, 16)  # of the PAM partitions from which clusters are merged
CLUSTER_COST = 0.025  # in units of the score, a log-likelihood per visitor
CURRENT_PARTITION_BONUS = 0.01
MAX_REFINEMENT_ITERATIONS = 10


@dataclass(frozen=True)
class ClusterClassifier:
    """A linear classifier: a point gets the cluster id of its highest-scoring row."""

    weights: Floats  # (rows, columns)
    offsets: Floats  # (rows,)
    cluster_ids: Ints  # (rows,)

    @classmethod
    def fit_nearest_node(cls, visitor_map: VisitorMap, node_clusters: Ints) -> "ClusterClassifier":
        """Build a classifier that predicts the cluster of the nearest node."""
        return cls(visitor_map.nodes, -0.5 * (visitor_map.nodes**2).sum(axis=1), node_clusters)

    @classmethod
    def fit_discriminant(cls, space: FeatureSpace, node_clusters: Ints) -> "ClusterClassifier":
        """Fit a naive Bayes classifier to the clusters."""
        cluster_ids, labels = np.unique(node_clusters, return_inverse=True)
        return cls(*space.fit_mixture(labels).compute_discriminant(), cluster_ids)

    def predict(self, points: Floats) -> Ints:
        """Return the cluster ids of `points`, (visitors, columns) or (columns,)."""
        scores = points @ self.weights.T + self.offsets
        return np.asarray(self.cluster_ids[scores.argmax(axis=-1)])


def partition_nodes(space: FeatureSpace, current_labels: Ints) -> Ints:
    """Return each node's label in the best partition, merged from `current_labels` or from PAM."""
    means, hits = space.map.means, space.map.hits
    single_cluster = np.zeros_like(current_labels)
    max_k = int(hits.sum() // MIN_CLUSTER_VISITORS)
    if max_k < 2:
        return single_cluster
    cluster_counts = sorted({min(k, max_k) for k in INITIAL_CLUSTER_COUNTS})
    pam_labels = [fit_medoids(means, k, weights=hits).labels for k in cluster_counts]
    # The second term is Akaike's penalty, doubled because the partition is fitted to the sample.
    cost = CLUSTER_COST + 2 * means.shape[1] / hits.sum()
    candidates = [_merge_clusters(space, labels, cost) for labels in [current_labels, *pam_labels]]
    candidates.append(single_cluster)
    scores = [
        space.fit_mixture(labels).compute_score() - cost * labels.max() for labels in candidates
    ]
    scores[0] += CURRENT_PARTITION_BONUS
    return candidates[int(np.argmax(scores))]


def find_superclusters(visitor_map: VisitorMap, labels: Ints) -> tuple[int, ...]:
    """Group k clusters into k // 2 superclusters by PAM. Return each cluster's supercluster.

    A supercluster lets the model share effects between similar clusters, such as the parts of one
    visitor group.
    """
    hits = sum_by_group(labels, visitor_map.hits, labels.max() + 1) + 1e-9
    centers = sum_by_group(labels, visitor_map.sums, len(hits)) / hits[:, None]
    superclusters = fit_medoids(centers, len(hits) // 2, weights=hits).labels
    return tuple(np.unique(superclusters, return_inverse=True)[1].tolist())


def match_cluster_ids(labels: Ints, previous_ids: Ints, hits: Floats, next_id: int) -> Ints:
    """Return each node's cluster id, matching new to previous clusters by shared visitors.

    The arrays are (nodes,). Unmatched clusters get consecutive ids from `next_id`.
    """
    unique_ids, previous_labels = np.unique(previous_ids, return_inverse=True)
    overlap = np.zeros((labels.max() + 1, len(unique_ids)))
    np.add.at(overlap, (labels, previous_labels), hits)
    new_clusters, previous_clusters = linear_sum_assignment(overlap, maximize=True)
    has_overlap = overlap[new_clusters, previous_clusters] > 0
    cluster_ids = np.full(len(overlap), -1)
    cluster_ids[new_clusters] = np.where(has_overlap, unique_ids[previous_clusters], -1)
    cluster_ids[cluster_ids < 0] = next_id + np.arange((cluster_ids < 0).sum())
    return cluster_ids[labels]


def _merge_clusters(space: FeatureSpace, labels: Ints, cluster_cost: float) -> Ints:
    """Merge the closest pair of clusters until every pair is worth `cluster_cost`."""
    labels, is_refined = _refine_labels(space, labels), True
    while True:
        losses = space.fit_mixture(labels).compute_merge_losses()
        np.fill_diagonal(losses, np.inf)
        if losses.min() < cluster_cost or len(losses) > MAX_CLUSTERS:
            kept, removed = sorted(divmod(int(losses.argmin()), len(losses)))
            labels = np.where(labels == removed, kept, labels - (labels > removed))
            is_refined = False
        elif is_refined:
            return labels
        else:
            labels, is_refined = _refine_labels(space, labels), True


def _refine_labels(space: FeatureSpace, labels: Ints) -> Ints:
    """Reassign each node to its most probable cluster, and remove clusters that are too small.

    A medoid is one noisy node, so PAM's boundaries differ from those between the cluster means.
    """
    min_share = max(MIN_CLUSTER_SHARE, MIN_CLUSTER_VISITORS / 2 / space.map.hits.sum())
    for _ in range(MAX_REFINEMENT_ITERATIONS):
        mixture = space.fit_mixture(labels)
        scores = np.where(mixture.shares >= min_share, mixture.compute_node_scores(), -np.inf)
        previous_labels, labels = labels, scores.argmax(axis=1)
        if np.array_equal(labels, previous_labels):
            break
    return np.unique(labels, return_inverse=True)[1]
