"""A batch-trained Kohonen map: each node is a neighborhood-weighted mean of the visitors."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from geoab_tasks.site.arrays import Floats, Ints, sum_by_group
from geoab_tasks.site.visitors.encoding import MAX_Z_SCORE

GRID_SIZE = 12  # nodes per side
NODE_COUNT = GRID_SIZE**2
FINAL_RADIUS = 0.35  # of the Gaussian neighborhood, in grid steps
EPOCHS = 20
SAMPLES_PER_NODE = 25  # per epoch
CHUNK_ROWS = 512  # The distances of this many rows fit in the CPU cache.


def find_nearest_nodes(nodes: Floats, points: Floats) -> Ints:
    """Return the index of the row of `nodes` nearest to each row of `points`."""
    weights = np.vstack([nodes.T, -0.5 * (nodes**2).sum(axis=1)])
    augmented = np.column_stack([points, np.ones(len(points))])
    node_indices = np.empty(len(points), dtype=np.int64)
    for start in range(0, len(points), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        node_indices[chunk] = (augmented[chunk] @ weights).argmax(axis=1)
    return node_indices


def train_nodes(
    points: Floats, weights: Floats, *, grid_size: int, rng: np.random.Generator
) -> Floats:
    """Fit a square map to weighted points. Return (grid_size**2, columns) in row-major order."""
    nodes = _initialize_nodes(points, weights, grid_size)
    sample_size = SAMPLES_PER_NODE * grid_size**2
    for radius in [*np.geomspace(grid_size / 4, FINAL_RADIUS, EPOCHS), FINAL_RADIUS]:
        sample, sample_weights = points, weights
        if len(points) > sample_size:
            rows = rng.choice(len(points), sample_size, p=weights / weights.sum())
            sample, sample_weights = points[rows], np.ones(sample_size)
        nodes = _run_epoch(nodes, sample, sample_weights, radius)
    return _run_epoch(nodes, points, weights, FINAL_RADIUS)


@dataclass(frozen=True)
class VisitorMap:
    """The nodes and their sufficient statistics. No individual visitor is stored.

    The map is immutable: each method returns a new one.
    """

    nodes: Floats  # (nodes, columns)
    hits: Floats  # (nodes,) decayed visitor count
    sums: Floats  # (nodes, columns) decayed sum of the visitors' points
    scatter: Floats  # (columns,) within-node sum of squares

    @classmethod
    def create_empty(cls) -> "VisitorMap":
        shape = (NODE_COUNT, 0)
        return cls(np.zeros(shape), np.zeros(NODE_COUNT), np.zeros(shape), np.zeros(0))

    @cached_property
    def means(self) -> Floats:
        """The mean point of each node's visitors, or the node itself if it has no hits."""
        return (self.sums + 1e-6 * self.nodes) / (self.hits[:, None] + 1e-6)

    def decay(self, factor: float) -> "VisitorMap":
        """Multiply the weight of all past visitors by `factor`."""
        return VisitorMap(self.nodes, factor * self.hits, factor * self.sums, factor * self.scatter)

    def transform(self, matrix: Floats, shift: Floats) -> "VisitorMap":
        """Express the map in the coordinates `points @ matrix + shift`."""
        nodes, means = (
            (points @ matrix + shift).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
            for points in (self.nodes, self.means)
        )
        scatter = np.minimum(self.scatter @ matrix**2, MAX_Z_SCORE**2 * self.hits.sum())
        return VisitorMap(nodes, self.hits, means * self.hits[:, None], scatter)

    def update_nodes(self, points: Floats) -> "VisitorMap":
        """Add `points`, (visitors, columns), and apply one batch update to the nodes."""
        updated = self._accumulate_points(self.nodes, np.arange(len(self.nodes)), points)
        return replace(updated, nodes=_smooth_means(updated.hits, updated.sums, FINAL_RADIUS))

    def retrain(self, points: Floats, rng: np.random.Generator) -> tuple["VisitorMap", Ints]:
        """Train a new map on past visitors and `points`. Also return each old node's new index."""
        nodes = train_nodes(*self._pool_points(points), grid_size=GRID_SIZE, rng=rng)
        node_mapping = find_nearest_nodes(nodes, self.means)
        return self._accumulate_points(nodes, node_mapping, points), node_mapping

    def _pool_points(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the node means, which represent past visitors, and `points`, with weights."""
        return np.vstack([self.means, points]), np.concatenate([self.hits, np.ones(len(points))])

    def _accumulate_points(self, nodes: Floats, node_mapping: Ints, points: Floats) -> "VisitorMap":
        all_points, weights = self._pool_points(points)
        node_indices = np.concatenate([node_mapping, find_nearest_nodes(nodes, points)])
        hits, sums = _sum_by_node(node_indices, all_points, weights, len(nodes))
        updated = VisitorMap(nodes, hits, sums, self.scatter)
        scatter = self.scatter + weights @ (all_points - updated.means[node_indices]) ** 2
        return replace(updated, scatter=scatter)


def _run_epoch(nodes: Floats, points: Floats, weights: Floats, radius: float) -> Floats:
    hits, sums = _sum_by_node(find_nearest_nodes(nodes, points), points, weights, len(nodes))
    return _smooth_means(hits, sums, radius)


def _sum_by_node(
    node_indices: Ints, points: Floats, weights: Floats, node_count: int
) -> tuple[Floats, Floats]:
    hits = sum_by_group(node_indices, weights, node_count)
    return hits, sum_by_group(node_indices, points * weights[:, None], node_count)


def _smooth_means(hits: Floats, sums: Floats, radius: float) -> Floats:
    # The lower bound prevents division by zero at nodes that are far from every visitor.
    exponents = np.maximum(-_compute_squared_grid_distances(len(hits)) / (2 * radius**2), -200)
    kernel = np.exp(exponents)
    return np.asarray(kernel @ sums / (kernel @ hits)[:, None])


@lru_cache
def _compute_squared_grid_distances(node_count: int) -> Floats:
    rows, columns = np.divmod(np.arange(node_count, dtype=float), math.isqrt(node_count))
    return np.asarray((rows[:, None] - rows) ** 2 + (columns[:, None] - columns) ** 2)


def _initialize_nodes(points: Floats, weights: Floats, grid_size: int) -> Floats:
    """Return a grid that spans 2 standard deviations along the first two principal components."""
    shares = weights / weights.sum()
    center = shares @ points
    variances, axes = np.linalg.eigh((points - center).T * shares @ (points - center))
    components = (axes * np.sqrt(variances.clip(0))).T[-2:]
    grid = np.linspace(-2, 2, grid_size)[np.indices((grid_size, grid_size)).reshape(2, -1).T]
    return np.asarray(center + grid[:, : len(components)] @ components)
