"""Fits how an outcome is divided among customers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import minimize

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.value.snapshots import Snapshot

_PRIOR_PRECISION = 8
LossTerm = tuple[float, Floats, Floats]  # a value, its gradient and its Hessian


def fit_shares(
    snapshots: Sequence[Snapshot],
    regressors: Sequence[Floats],
    outcomes: Sequence[Floats],
    prior: Floats,
) -> Floats:
    """Return the coefficients of a ridge Poisson regression with an intercept per snapshot.

    The intercepts absorb season, growth and outcome periods of unequal length. They are profiled
    out, which leaves a multinomial likelihood.

    Args:
        snapshots: They provide the weights.
        regressors: Per snapshot, shape (regressors, customers).
        outcomes: Per snapshot, shape (customers,), in units of about one booking.
        prior: The coefficients to shrink towards.
    """
    parts = []
    for snapshot, x, outcome in zip(snapshots, regressors, outcomes, strict=True):
        y = snapshot.weight * snapshot.customer_weights * outcome
        parts.append((x, snapshot.customer_weights, y.sum(), x @ y))

    def iterate_terms(coefficients: Floats) -> Iterator[LossTerm]:
        for x, weights, y_sum, xy_sums in parts:
            log_rates = coefficients @ x
            rates = weights * np.exp(log_rates - log_rates.max())
            shares = rates / rates.sum()
            mean_x = x @ shares
            yield (
                y_sum * (np.log(rates.sum()) + log_rates.max()) - coefficients @ xy_sums,
                y_sum * mean_x - xy_sums,
                y_sum * (x * shares @ x.T - np.outer(mean_x, mean_x)),
            )

    return minimize_with_prior(iterate_terms, prior, _PRIOR_PRECISION)


def minimize_with_prior(
    iterate_terms: Callable[[Floats], Iterable[LossTerm]], prior: Floats, precision: float
) -> Floats:
    """Return the coefficients that minimize the sum of the terms and a normal prior's penalty."""

    @lru_cache(maxsize=1)  # scipy asks for the Hessian separately
    def sum_terms(*values: float) -> list[Any]:
        deviations = np.array(values) - prior
        penalty = (
            precision * deviations @ deviations / 2,
            precision * deviations,
            precision * np.eye(len(prior)),
        )
        return [sum(parts) for parts in zip(penalty, *iterate_terms(np.array(values)), strict=True)]

    result = minimize(
        lambda coefficients: sum_terms(*coefficients)[:2],
        prior,
        jac=True,
        hess=lambda coefficients: sum_terms(*coefficients)[2],
        method="trust-exact",
        options={"gtol": 0.1, "initial_trust_radius": 2},
    )
    return np.asarray(result.x)
