from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

from geoab_tasks.clustering.medoids import fit_medoids
from geoab_tasks.errors import DataError


def test_cost_on_iris_equals_that_of_an_exhaustive_search():
    points = load_iris().data
    distances = cdist(points, points)
    min_cost = min(distances[list(pair)].min(axis=0).sum() for pair in combinations(range(150), 2))
    assert fit_medoids(points, 2).cost == pytest.approx(min_cost)


@given(st.integers(0, 1000), st.integers(1, 5))
def test_no_swap_reduces_the_cost(seed, k):
    rng = np.random.default_rng(seed)
    points, weights = rng.integers(4, size=(12, 2)), rng.integers(3, size=12)
    fit, distances = fit_medoids(points, k, weights=weights), cdist(points, points)
    assert len(set(fit.medoids)) == k
    assert distances[fit.medoids[fit.labels], np.arange(12)] @ weights == pytest.approx(fit.cost)
    for medoid_index, point_index in product(range(k), range(12)):
        medoids = [*np.delete(fit.medoids, medoid_index), point_index]
        assert distances[medoids].min(axis=0) @ weights >= fit.cost - 1e-9


def test_weights_shift_the_medoid():
    points = [[0], [1], [2]]
    assert fit_medoids(points, 1).medoids == [1]
    assert fit_medoids(points, 1, weights=[1, 1, 5]).medoids == [2]


@pytest.mark.parametrize(
    ("points", "k", "weights", "pattern"),
    [
        ([0, 1], 1, None, r"points.*\(2,\)"),
        ([[0], [np.nan]], 1, None, "points.*NaN"),
        ([[0], [1]], 3, None, r"k=3.*len\(points\)=2"),
        ([[0], [1]], 1, [1], r"weights.*\(2,\).*\(1,\)"),
        ([[0], [1]], 1, [1, -1], "weights.*-1"),
    ],
)
def test_invalid_input_raises_data_error(points, k, weights, pattern):
    with pytest.raises(DataError, match=pattern):
        fit_medoids(points, k, weights=weights)
