"""The online clustering of visitors: feature statistics, the map and each node's cluster."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from geoab_tasks.site.arrays import Floats, Ints
from geoab_tasks.site.visitors.encoding import FeatureEncoder
from geoab_tasks.site.visitors.feature_statistics import (
    FeatureStatistics,
    build_encoder,
    compute_decay_factor,
    update_feature_statistics,
)
from geoab_tasks.site.visitors.kohonen import NODE_COUNT, VisitorMap, find_nearest_nodes
from geoab_tasks.site.visitors.mixture import FeatureSpace
from geoab_tasks.site.visitors.partitioning import (
    ClusterClassifier,
    match_cluster_ids,
    partition_nodes,
)
from geoab_tasks.site.visitors.preferences import SlotCounts, split_by_preference

WARMUP_VISITORS = 5_000  # Below this, the map is retrained whenever its visitor count doubles.
MAX_WEIGHT_AFTER_NEW_FEATURE = 500  # total weight of the past visitors, who lack the feature
BATCH_ROWS = 50_000


@dataclass(frozen=True)
class VisitorClustering:
    """Immutable: `partial_fit` and `recluster` return a new instance. Aliases are stored keys."""

    # If false, a visitor gets the cluster of the nearest node.
    uses_discriminant: Annotated[bool, Field(alias="smooth_borders")]
    feature_statistics: Annotated[tuple[FeatureStatistics, ...], Field(alias="census")] = ()
    map: VisitorMap = field(default_factory=VisitorMap.create_empty)
    node_clusters: Ints = field(default_factory=lambda: np.ones(NODE_COUNT, dtype=np.int64))
    next_cluster_id: int = 2
    # The total visitor weight when the map was last trained.
    training_weight: Annotated[float, Field(alias="trained_on")] = 0.0
    mapped_features: tuple[str, ...] = ()  # the features that the map has been trained on
    # None if the map has been retrained since the last clustering.
    visitors_since_clustering: Annotated[int | None, Field(alias="unclustered")] = 0

    @cached_property
    def encoder(self) -> FeatureEncoder:
        return build_encoder(self.feature_statistics)

    @cached_property
    def cluster_ids(self) -> Ints:
        return np.unique(self.node_clusters)

    @cached_property
    def node_labels(self) -> Ints:
        """Each node's index into `cluster_ids`."""
        return self.cluster_ids.searchsorted(self.node_clusters)

    @cached_property
    def classifier(self) -> ClusterClassifier:
        if self.uses_discriminant:
            space = FeatureSpace(self.map, self.encoder)
            return ClusterClassifier.fit_discriminant(space, self.node_clusters)
        return ClusterClassifier.fit_nearest_node(self.map, self.node_clusters)

    def predict_clusters(self, visitors: pd.DataFrame) -> Ints:
        """Return each visitor's cluster id."""
        batches = map(self.encoder.encode_frame, split_into_batches(visitors))
        return np.concatenate([self.cluster_ids[:0], *map(self.classifier.predict, batches)])

    def predict_nodes(self, visitors: pd.DataFrame) -> Ints:
        """Return each visitor's nearest node within their cluster. `visitors` must have rows."""
        batches = map(self.encoder.encode_frame, split_into_batches(visitors))
        return np.concatenate([self._predict_batch_nodes(points) for points in batches])

    def partial_fit(
        self, visitors: pd.DataFrame, rng: np.random.Generator
    ) -> tuple["VisitorClustering", Ints | None]:
        """Add visitors. If that retrains the map, also return each old node's new index."""
        statistics = update_feature_statistics(self.feature_statistics, visitors)
        encoder = build_encoder(statistics)
        points = encoder.encode_frame(visitors)
        previous_map = self.map.transform(*encoder.compute_transform(self.encoder))
        previous_map = previous_map.decay(compute_decay_factor(len(points)))
        training_weight = self.training_weight
        if not set(encoder.features) <= set(self.mapped_features):
            max_weight = MAX_WEIGHT_AFTER_NEW_FEATURE
            previous_map = previous_map.decay(max_weight / max(previous_map.hits.sum(), max_weight))
            training_weight = 0

        total_weight = float(previous_map.hits.sum()) + len(points)
        if training_weight >= WARMUP_VISITORS or total_weight < 2 * training_weight:
            visitor_count = self.visitors_since_clustering
            if visitor_count is not None:
                visitor_count += len(points)
            updated = replace(
                self,
                feature_statistics=statistics,
                map=previous_map.update_nodes(points),
                visitors_since_clustering=visitor_count,
            )
            return updated, None

        new_map, node_mapping = previous_map.retrain(points, rng)
        tracked_features = {entry.feature for entry in statistics}
        mapped_features = {*self.mapped_features, *encoder.features} & tracked_features
        retrained = replace(
            self,
            feature_statistics=statistics,
            map=new_map,
            node_clusters=self.node_clusters[find_nearest_nodes(previous_map.means, new_map.means)],
            training_weight=total_weight,
            mapped_features=tuple(sorted(mapped_features)),
            visitors_since_clustering=None,
        )
        return retrained, node_mapping

    def recluster(self, slot_counts: list[SlotCounts]) -> "VisitorClustering":
        """Partition the nodes again. A cluster that matches a previous one keeps its id."""
        space = FeatureSpace(self.map, self.encoder)
        labels = partition_nodes(space, self.node_labels)
        labels = split_by_preference(space, labels, self.node_labels, slot_counts)
        ids = match_cluster_ids(labels, self.node_clusters, self.map.hits, self.next_cluster_id)
        next_id = max(self.next_cluster_id, int(ids.max()) + 1)
        return replace(
            self, node_clusters=ids, next_cluster_id=next_id, visitors_since_clustering=0
        )

    def _predict_batch_nodes(self, points: Floats) -> Ints:
        clusters = self.classifier.predict(points)
        node_indices = np.empty_like(clusters)
        for cluster_id in self.cluster_ids:
            cluster_nodes = np.flatnonzero(self.node_clusters == cluster_id)
            is_member = clusters == cluster_id
            nearest = find_nearest_nodes(self.map.nodes[cluster_nodes], points[is_member])
            node_indices[is_member] = cluster_nodes[nearest]
        return node_indices


def split_into_batches(visitors: pd.DataFrame) -> list[pd.DataFrame]:
    """Split `visitors` into frames of at most BATCH_ROWS rows, to bound memory use."""
    starts = range(0, len(visitors), BATCH_ROWS)
    return [visitors.iloc[start : start + BATCH_ROWS] for start in starts]
