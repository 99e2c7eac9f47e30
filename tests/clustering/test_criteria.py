import numpy as np
import pytest
from sklearn.datasets import load_iris

from geoab_tasks.clustering import cubic_clustering_criterion, sweep_k
from geoab_tasks.errors import DataError

IRIS = load_iris().data


@pytest.mark.parametrize(("k", "r_squared", "ccc"), [(2, 0.776410, 14.806), (3, 0.884275, 25.021)])
def test_iris_has_the_known_r_squared_and_ccc(k, r_squared, ccc):
    single_cluster_fit, fit = sweep_k(IRIS, [1, k])
    assert 1 - fit.inertia / single_cluster_fit.inertia == pytest.approx(r_squared, abs=1e-6)
    assert cubic_clustering_criterion(IRIS, fit.labels) == pytest.approx(ccc, abs=1e-3)


def test_ccc_ignores_constant_columns_and_accepts_string_labels():
    features = np.column_stack([IRIS, np.full(150, 0.1)])
    labels = np.array(["a", "b", "c"])[sweep_k(IRIS, [3])[0].labels]
    assert cubic_clustering_criterion(features, labels) == pytest.approx(25.021, abs=1e-3)


@pytest.mark.parametrize(
    ("features", "labels", "pattern"),
    [
        (IRIS, [0, 1], r"labels.*\(150,\).*\(2,\)"),
        (IRIS, [0] * 150, r"labels.*149.*\b1\b"),
        (np.ones((3, 2)), [0, 0, 1], "2 columns of features"),
    ],
)
def test_invalid_input_raises_data_error(features, labels, pattern):
    with pytest.raises(DataError, match=pattern):
        cubic_clustering_criterion(features, labels)
