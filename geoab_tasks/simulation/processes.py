"""Random processes that several simulators use."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]


def simulate_ar1(
    rng: np.random.Generator, shape: tuple[int, int], autocorrelation: float
) -> Floats:
    """Return stationary AR(1) series of unit variance, (steps, series)."""
    innovations = rng.normal(size=shape)
    innovations[1:] *= np.sqrt(1 - autocorrelation**2)
    return np.asarray(lfilter([1], [1, -autocorrelation], innovations, axis=0))
