"""Descriptive statistics of the clusters and the map's nodes."""

import numpy as np
import pandas as pd

from geoab_tasks.site.arrays import Floats, sum_by_group
from geoab_tasks.site.visitors.clustering import VisitorClustering
from geoab_tasks.site.visitors.encoding import CATEGORY_WEIGHT, FeatureEncoder
from geoab_tasks.site.visitors.kohonen import GRID_SIZE, NODE_COUNT


def compute_node_shares(clustering: VisitorClustering) -> Floats:
    """Return each node's share of recent visitors. An empty map has equal shares."""
    hits = clustering.map.hits + 1e-12
    return np.asarray(hits / hits.sum())


def describe_nodes(clustering: VisitorClustering) -> pd.DataFrame:
    """Return the frame `Findings.nodes`."""
    row, column = np.divmod(np.arange(NODE_COUNT), GRID_SIZE)
    clusters, shares = clustering.node_clusters, compute_node_shares(clustering)
    return pd.DataFrame({"row": row, "column": column, "cluster_id": clusters, "share": shares})


def describe_clusters(clustering: VisitorClustering) -> pd.DataFrame:
    """Return the frame `Findings.profiles`, with one row per cluster and encoded column."""
    labels, cluster_count = clustering.node_labels, len(clustering.cluster_ids)
    shares, means = compute_node_shares(clustering), clustering.map.means
    cluster_shares = sum_by_group(labels, shares, cluster_count)
    centers = sum_by_group(labels, shares[:, None] * means, cluster_count) / cluster_shares[:, None]
    overall_center = shares @ means
    within_variance = clustering.map.scatter / max(clustering.map.hits.sum(), 1)
    between_variance = shares @ (means - overall_center) ** 2
    z_scores = (centers - overall_center) / np.sqrt(within_variance + between_variance + 1e-6)
    cluster_means = [_decode_mean(clustering.encoder, center) for center in centers]
    overall_means = _decode_mean(clustering.encoder, overall_center)
    return pd.DataFrame(
        [
            (cluster_id, *column.key, cluster_means[label][i], overall_means[i], z_scores[label, i])
            for label, cluster_id in enumerate(clustering.cluster_ids)
            for i, column in enumerate(clustering.encoder.columns)
        ],
        columns=["cluster_id", "feature", "kind", "category", "mean", "overall", "z_score"],
    )


def _decode_mean(encoder: FeatureEncoder, mean_point: Floats) -> list[float]:
    """Convert indicators to shares of visitors, and numbers to means of non-missing values."""
    values = []
    for column, value in zip(encoder.columns, mean_point, strict=True):
        missing_index = encoder.column_indices.get((column.feature, "missing", None))
        if column.kind == "number" and missing_index is not None:
            present_share = 1 - mean_point[missing_index] / CATEGORY_WEIGHT
            value = value / present_share if present_share > 0.01 else np.nan
        values.append(column.center + column.scale * value)
    return values
