"""Converts expected bookings to the probability of at least one, by logistic regression."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.value.regression import LossTerm, minimize_with_prior
from geoab_tasks.segments.value.snapshots import Snapshot

# The odds equal the expected bookings, as for a geometric count.
_PRIOR, _PRIOR_PRECISION = np.array([0.0, 1, 0, 0, 0]), 1


def compute_probabilities(
    expected_bookings: Floats, booking_days: Floats, coefficients: Sequence[float]
) -> Floats:
    """Return the probabilities, which never exceed `expected_bookings`."""
    log_odds = np.dot(coefficients, _build_regressors(expected_bookings, booking_days))
    return np.asarray(np.minimum(expit(log_odds), expected_bookings))


def fit_probabilities(snapshots: Sequence[Snapshot], rates: Sequence[Floats]) -> Floats:
    """Return the coefficients of `compute_probabilities`.

    `rates` are proportional, within each snapshot, to its customers' expected bookings.
    """
    parts = []
    for snapshot, rate in zip(snapshots, rates, strict=True):
        weights = snapshot.customer_weights
        if total := weights @ snapshot.later_bookings:
            x = _build_regressors(rate * total / (weights @ rate), snapshot.summary.booking_days)
            parts.append((x, snapshot.later_bookings > 0, snapshot.weight * weights))

    def iterate_terms(coefficients: Floats) -> Iterator[LossTerm]:
        for x, has_booked, weights in parts:
            log_odds = coefficients @ x
            probabilities = expit(log_odds)
            yield (
                float(weights @ (np.logaddexp(0, log_odds) - has_booked * log_odds)),
                x @ (weights * (probabilities - has_booked)),
                x * (weights * probabilities * (1 - probabilities)) @ x.T,
            )

    return minimize_with_prior(iterate_terms, _PRIOR, _PRIOR_PRECISION)


def _build_regressors(expected_bookings: Floats, booking_days: Floats) -> Floats:
    return np.array(
        [
            np.ones(len(booking_days)),
            np.log(expected_bookings + np.finfo(float).tiny),
            np.log1p(expected_bookings),
            np.log(booking_days),
            booking_days == 1,
        ]
    )
