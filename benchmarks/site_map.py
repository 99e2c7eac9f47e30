"""Train a 20 x 20 Kohonen map on 100,000 rows, against MiniSom: python -m benchmarks.site_map"""

import time

import numpy as np
from minisom import MiniSom

from geoab_tasks.simulation.visitors import ShopSimulator
from geoab_tasks.site.visitors.feature_statistics import build_encoder, update_feature_statistics
from geoab_tasks.site.visitors.kohonen import find_nearest_nodes, train_nodes

GRID_SIZE, ROW_COUNT = 20, 100_000


def iterate_datasets():
    rng = np.random.default_rng(0)
    yield "five blobs", rng.normal(rng.normal(0, 2, (5, 8))[rng.integers(5, size=ROW_COUNT)])
    _, visitors = ShopSimulator((2,)).sample_visitors(ROW_COUNT)
    yield (
        "shop visitors",
        build_encoder(update_feature_statistics((), visitors)).encode_frame(visitors),
    )


def train_geoab(points):
    return train_nodes(
        points, np.ones(ROW_COUNT), grid_size=GRID_SIZE, rng=np.random.default_rng(0)
    )


def train_minisom(points, sigma):
    """Train for one pass over the rows, and return the nodes."""
    som = MiniSom(GRID_SIZE, GRID_SIZE, points.shape[1], sigma=sigma, random_seed=0)
    som.random_weights_init(points)
    som.train(points, ROW_COUNT, random_order=True)
    return som.get_weights().reshape(GRID_SIZE**2, -1)


def compute_topographic_error(nodes, points):
    """Return the share of rows whose two nearest nodes are not neighbours on the grid."""
    nearest_two = np.argsort((nodes**2).sum(axis=1) - 2 * points @ nodes.T, axis=1)[:, :2]
    return (np.ptp(np.divmod(nearest_two, GRID_SIZE), axis=2).max(axis=0) > 1).mean()


TRAINERS = {
    "geoab": train_geoab,
    "MiniSom, sigma 1 (its default)": lambda points: train_minisom(points, 1),
    "MiniSom, sigma 3": lambda points: train_minisom(points, 3),
}

if __name__ == "__main__":
    for label, points in iterate_datasets():
        for name, train in TRAINERS.items():
            start = time.process_time()
            nodes = train(points)
            seconds = time.process_time() - start
            error = np.linalg.norm(points - nodes[find_nearest_nodes(nodes, points)], axis=1).mean()
            print(
                f"{label}, {name}: {seconds:.2f} CPU s, quantisation error {error:.3f}, "
                f"topographic error {compute_topographic_error(nodes, points[:5_000]):.0%}"
            )
