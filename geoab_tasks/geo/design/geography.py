"""A prior that nearby locations drift together, so that a search balances the arms on the map."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from geoab_tasks.geo.data.arrays import Floats
from geoab_tasks.geo.estimation.factors import compute_principal_components
from geoab_tasks.geo.estimation.noise import EPSILON, NoiseModel

LANDMARK_COUNT = 128
RANGES = (1.0, 0.25, 0.03)  # of the correlation, in mean distances between the market's sales
GEOGRAPHY_WEIGHT = 1.0  # of each range, relative to the drift that counting noise hides


def build_geographic_factors(points: Floats, shares: Floats) -> Floats:
    """(FACTOR_COUNT, locations): components of exponential kernels, by Nyström's method."""
    shares = (shares + EPSILON) / (shares + EPSILON).sum()
    quantiles = (np.arange(LANDMARK_COUNT) + 0.5) / LANDMARK_COUNT
    landmarks = np.searchsorted(np.cumsum(shares), quantiles)
    distances = cdist(points[landmarks], points)
    distances /= distances.mean(axis=0) @ shares + EPSILON
    kernel = np.sum([np.exp(-distances / distance) for distance in RANGES], axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(kernel[:, landmarks])
    is_kept = eigenvalues > 1e-9 * eigenvalues[-1]  # a large location is several landmarks
    features = (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])).T @ kernel
    return compute_principal_components(features - (features @ shares)[:, None], shares)


def add_geographic_loadings(noise: NoiseModel, factors: Floats) -> NoiseModel:
    """Merge the geographic `factors` into the model's loadings."""
    prior = factors * np.sqrt(GEOGRAPHY_WEIGHT * noise.hidden_variances)
    loadings = compute_principal_components(np.vstack([noise.loadings, prior]), noise.shares)
    return replace(noise, loadings=loadings)
