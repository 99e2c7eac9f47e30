"""Low-rank approximations of a covariance between locations."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from geoab_tasks.geo.data.arrays import Floats

FACTOR_COUNT = 12


def compute_principal_components(samples: Floats, weights: Floats | float = 1.0) -> Floats:
    """FACTOR_COUNT rows whose Gram matrix approximates that of `samples`, by subspace iteration.

    `weights`, (locations,), is the importance of each column of `samples` in the approximation.
    """
    basis = _draw_basis(len(samples))
    weighted = samples * weights
    for _ in range(3):
        basis = _orthonormalize_columns(weighted @ (samples.T @ basis))
    components = basis.T @ samples
    return np.vstack([components, np.zeros((FACTOR_COUNT - len(components), samples.shape[1]))])


@lru_cache
def _draw_basis(sample_count: int) -> Floats:
    return np.random.default_rng(0).normal(size=(sample_count, FACTOR_COUNT))


def _orthonormalize_columns(matrix: Floats) -> Floats:
    """Q of the reduced QR decomposition. At these sizes, `np.linalg.qr` takes twice as long."""
    reflectors, scales, *_ = lapack.dgeqrf(matrix)
    return np.asarray(lapack.dorgqr(reflectors[:, : len(scales)], scales)[0])
