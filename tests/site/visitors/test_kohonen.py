import numpy as np
import pytest

from geoab_tasks.site.visitors.kohonen import VisitorMap, find_nearest_nodes, train_nodes


def compute_quantization_error(nodes, points):
    return np.linalg.norm(points - nodes[find_nearest_nodes(nodes, points)], axis=1).mean()


def test_map_covers_a_uniform_square_evenly():
    rng = np.random.default_rng(0)
    points = rng.random((10_000, 2))
    nodes = train_nodes(points, np.ones(len(points)), grid_size=10, rng=rng)
    # The mean distance to a square lattice with spacing 0.1 is 0.0383.
    assert compute_quantization_error(nodes, points) < 0.0383 * 1.1
    for axis in (0, 1):
        steps = np.linalg.norm(np.diff(nodes.reshape(10, 10, 2), axis=axis), axis=2)
        assert steps.max() < 0.25


def test_map_adapts_to_a_new_group_and_preserves_sufficient_statistics():
    rng = np.random.default_rng(0)
    batches = [rng.normal(0, 0.3, (2_000, 3)), *rng.normal(2, 0.3, (10, 200, 3))]
    empty_map = VisitorMap.create_empty().transform(np.zeros((0, 3)), np.zeros(3))
    visitor_map, _ = empty_map.retrain(batches[0], rng)
    for batch in batches[1:]:
        visitor_map = visitor_map.update_nodes(batch)
    single_node = batches[-1].mean(axis=0, keepdims=True)
    errors = [
        compute_quantization_error(nodes, batches[-1]) for nodes in (visitor_map.nodes, single_node)
    ]
    assert errors[0] < errors[1]

    all_points = np.vstack(batches)
    squares = visitor_map.scatter + visitor_map.hits @ visitor_map.means**2
    assert visitor_map.sums.sum(axis=0) == pytest.approx(all_points.sum(axis=0), rel=1e-4)
    assert squares == pytest.approx((all_points**2).sum(axis=0), rel=1e-4)
