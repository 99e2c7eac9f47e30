import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

from geoab_tasks.clustering.arrays import count_distinct_rows
from geoab_tasks.clustering.scores import compute_adjusted_rand_index, compute_silhouettes


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_scikit_learns_with_ties_singletons_and_unused_labels(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(3, size=(rng.integers(12, 40), rng.integers(1, 4))).astype(np.float32)
    labelings = [2 * rng.permutation(np.arange(len(points)) % k) for k in (2, 3, 11)]
    labelings.append(points[:, 0].astype(int))
    expected = [silhouette_score(points, labels) for labels in labelings]
    assert compute_silhouettes(points, labelings) == pytest.approx(expected, abs=1e-6)
    for labels in labelings:
        expected_index = adjusted_rand_score(labels, labelings[1])
        assert compute_adjusted_rand_index(labels, labelings[1]) == pytest.approx(expected_index)


def test_scores_of_degenerate_partitions():
    one_cluster, singletons = np.zeros(4, int), np.arange(4)
    labelings = [one_cluster, singletons, singletons // 2]
    assert compute_silhouettes(np.zeros((4, 2)), labelings) == [0, 0, 0]
    assert compute_adjusted_rand_index(one_cluster, one_cluster) == 1
    assert compute_adjusted_rand_index(singletons, singletons[::-1]) == 1
    assert compute_adjusted_rand_index(one_cluster, singletons) == 0


def test_distinct_rows_are_counted_up_to_the_limit():
    points = np.array([[0.0, 1], [-0.0, 1], [1, 0], [0, 1], [2, 2]])
    assert [count_distinct_rows(points, limit) for limit in (0, 2, 3, 9)] == [0, 2, 3, 3]
