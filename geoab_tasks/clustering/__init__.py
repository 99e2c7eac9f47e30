"""K-means over a range of K, the cubic clustering criterion, cluster matching and medoids."""

from geoab_tasks.clustering.criteria import cubic_clustering_criterion
from geoab_tasks.clustering.sweep import KMeansFit, sweep_k

__all__ = ["KMeansFit", "cubic_clustering_criterion", "sweep_k"]
