import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits

from geoab_tasks.clustering import sweep_k
from geoab_tasks.errors import DataError


@pytest.mark.parametrize("has_heavy_tails", [False, True])
def test_inertia_is_as_low_as_scikit_learns(has_heavy_tails):
    points = make_blobs(30_000, 6, centers=7, cluster_std=4, random_state=1)[0]
    if has_heavy_tails:
        points = np.exp(points / 4)
    fits = sweep_k(points, range(4, 9))
    baselines = [KMeans(fit.k, n_init=5, random_state=0).fit(points) for fit in fits]
    assert sum(fit.inertia for fit in fits) <= 1.001 * sum(model.inertia_ for model in baselines)


def test_result_is_independent_of_the_thread_count():
    points = make_blobs(30_000, 20, centers=5, cluster_std=9, random_state=2)[0].astype("float32")
    with threadpool_limits(1):
        (serial_fit,) = sweep_k(points, [6])
    with threadpool_limits(2):
        (parallel_fit,) = sweep_k(points, [6])
    assert np.array_equal(serial_fit.centers, parallel_fit.centers)
    assert np.array_equal(serial_fit.labels, parallel_fit.labels)


@given(st.lists(st.tuples(*[st.integers(-3, 3)] * 2), min_size=1, max_size=40), st.data())
def test_clusters_are_non_empty_and_sorted_by_size_despite_duplicate_rows(rows, data):
    points = np.array(rows) + 6371.0
    k = data.draw(st.integers(1, len(set(rows))))
    (fit,) = sweep_k(points, [k])
    sizes = np.bincount(fit.labels, minlength=k)
    distances = ((points[:, None] - fit.centers) ** 2).sum(axis=2)
    assert sizes.min() > 0
    assert list(sizes) == sorted(sizes, reverse=True)
    assert fit.inertia == pytest.approx(distances.min(axis=1).sum(), abs=1e-6)
    assert fit.inertia == pytest.approx(distances[range(len(rows)), fit.labels].sum(), abs=1e-6)


@pytest.mark.parametrize(
    ("features", "ks", "pattern"),
    [
        ([[0.1], [0.1], [0.7], [0.7]], [3], "k=3.*distinct"),
        ([[0.0], [1.0]], [3], r"k=3.*features.*\b2\b"),
        ([[0.0, np.nan]], [1], r"features.*NaN.*\[1\]"),
        ([0.0, 1.0], [1], r"features.*\(2,\)"),
        ([["a"]], [1], "features.*'a'"),
        ([[0.0]], [0], r"ks.*\[0\]"),
    ],
)
def test_invalid_input_raises_data_error(features, ks, pattern):
    with pytest.raises(DataError, match=pattern):
        sweep_k(features, ks)
