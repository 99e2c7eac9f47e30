"""Least squares over convex combinations, with an intercept."""

import numpy as np
from scipy.optimize import nnls

from geoab_tasks.geo.data.arrays import Floats, Ints
from geoab_tasks.geo.estimation.noise import EPSILON

MAX_DONORS = 200  # with more donors than days, the fit is exact and slow


def select_donors(gaps: Floats) -> Ints:
    """Return the MAX_DONORS columns of `gaps`, (rows, candidates), that vary least."""
    return np.argsort(gaps.var(axis=0), kind="stable")[:MAX_DONORS]


def fit_convex_weights(gaps: Floats, ridge: float = 0.0) -> Floats:
    """Return the w >= 0 with sum 1 that minimises |gaps @ w - intercept|² + ridge * |w|².

    `gaps` is (rows, candidates): each candidate minus the target.
    """
    system, count = gaps - gaps.mean(axis=0), gaps.shape[1]
    if ridge:
        system = np.vstack([system, np.sqrt(ridge) * np.eye(count)])
    unit = np.linalg.norm(system, axis=0).min() + EPSILON  # keeps the equations well conditioned
    # Non-negative least squares with a row for the sum gives the solution, up to scale.
    targets = np.append(np.zeros(len(system)), 1.0)
    solution = nnls(np.vstack([system / unit, np.ones(count)]), targets, maxiter=50 * count)[0]
    return np.asarray(solution / solution.sum())
