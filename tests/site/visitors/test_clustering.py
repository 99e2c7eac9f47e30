import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from geoab_tasks import site
from geoab_tasks.simulation.visitors import ShopSimulator

SLOTS = {"slot": ["a"]}
BLOB_CENTERS = 7 * np.eye(6)


def sample_blobs(rng, group_count, visitor_count):
    groups = rng.choice(group_count, visitor_count)
    return groups, pd.DataFrame(rng.normal(BLOB_CENTERS[groups])).add_prefix("x")


def predict_clusters(optimizer, visitors):
    return np.array([*map(optimizer.policy().predict_cluster, visitors.to_dict("records"))])


def fit_predict_clusters(optimizer, visitors):
    optimizer.update_map(visitors)
    optimizer.recluster()
    return predict_clusters(optimizer, visitors)


@pytest.mark.parametrize("method", ["thompson", "proportional"])
@pytest.mark.parametrize("k", [1, 2, 3, 6])
def test_recovers_the_true_number_of_groups(k, method):
    groups, visitors = sample_blobs(np.random.default_rng(k), k, 4_000)
    clusters = fit_predict_clusters(site.Optimizer(SLOTS, method=method), visitors)
    assert len(set(clusters)) == k
    assert adjusted_rand_score(groups, clusters) > 0.95


def test_recovers_groups_from_small_batches():
    rng, optimizer = np.random.default_rng(0), site.Optimizer(SLOTS)
    for batch_size in [1] * 10 + [5] * 20 + [25] * 40:
        optimizer.update_map(sample_blobs(rng, 3, batch_size)[1])
        optimizer.recluster()
    groups, visitors = sample_blobs(rng, 3, 500)
    assert adjusted_rand_score(groups, predict_clusters(optimizer, visitors)) > 0.95


def test_clusters_of_mixed_type_features_are_pure():
    groups, visitors = ShopSimulator((2,)).sample_visitors(5_000)
    clusters = fit_predict_clusters(site.Optimizer(SLOTS), visitors)
    assert pd.crosstab(clusters, groups).max(axis=1).sum() > 0.95 * len(groups)


def test_cluster_ids_are_stable_when_a_new_group_appears():
    rng, optimizer = np.random.default_rng(0), site.Optimizer(SLOTS)
    _, initial_visitors = sample_blobs(rng, 2, 6_000)
    initial_clusters = fit_predict_clusters(optimizer, initial_visitors)
    for _ in range(3):
        groups, visitors = sample_blobs(rng, 3, 5_000)
        clusters = fit_predict_clusters(optimizer, visitors)
    assert (predict_clusters(optimizer, initial_visitors) == initial_clusters).mean() > 0.98
    assert np.median(clusters[groups == 2]) > initial_clusters.max()


def test_feature_added_after_warmup_is_used():
    rng, optimizer = np.random.default_rng(0), site.Optimizer(SLOTS)
    optimizer.update_map(pd.DataFrame(index=range(20_000)))
    optimizer.recluster()
    assert optimizer.policy().predict_cluster({}) == 1
    assert optimizer.findings().clusters["cluster_id"].tolist() == [1]
    visitors = pd.DataFrame({"segment": rng.choice(["gold", "basic"], 3_000)})
    assert adjusted_rand_score(visitors["segment"], fit_predict_clusters(optimizer, visitors)) == 1


def test_recluster_runs_only_after_recluster_every_visitors():
    rng, optimizer = np.random.default_rng(0), site.Optimizer(SLOTS, recluster_every=300)
    fit_predict_clusters(optimizer, sample_blobs(rng, 2, 6_000)[1])
    results = []
    for _ in range(4):
        optimizer.update_map(sample_blobs(rng, 2, 200)[1])
        results.append(optimizer.recluster())
    assert results == [False, True, False, True]
