import numpy as np
import pytest
from scipy.optimize import minimize

from geoab_tasks.geo.estimation.synthetic_did import fit_synthetic_did


def solve_weights(candidates, target, ridge):
    """The paper's problem for either kind of weights, by a general solver."""
    count = candidates.shape[1]
    return minimize(
        lambda x: ((x[0] + candidates @ x[1:] - target) ** 2).sum() + ridge * x[1:] @ x[1:],
        np.append(0, np.full(count, 1 / count)),
        bounds=[(None, None), *[(0, 1)] * count],
        constraints={"type": "eq", "fun": lambda x: x[1:].sum() - 1},
        tol=1e-12,
    ).x[1:]


@pytest.mark.parametrize("seed", range(3))
def test_the_effect_is_that_of_the_papers_weighted_two_way_regression(seed):
    rng, before_count, after_count = np.random.default_rng(seed), 10, 4
    factors = rng.normal(size=(before_count + after_count, 2)).cumsum(axis=0)
    values = factors @ rng.normal(size=(2, 21)) + rng.normal(size=(len(factors), 21))
    treated, before, after = values[:, 0], values[:before_count, 1:], values[before_count:, 1:]

    zeta = after_count**0.25 * np.diff(before, axis=0).std(ddof=1)
    unit_weights = solve_weights(before, treated[:before_count], zeta**2 * before_count)
    time_weights = solve_weights(before.T, after.mean(axis=0), 0)
    row_weights = np.append(time_weights, np.full(after_count, 1 / after_count))
    weights = np.sqrt(np.outer(row_weights, np.append(1, unit_weights)).clip(0)).ravel()
    rows, units = np.indices(values.shape).reshape(2, -1)
    is_treated = (rows >= before_count) & (units == 0)
    design = np.column_stack([is_treated, np.eye(len(values))[rows], np.eye(21)[units]])
    expected = np.linalg.lstsq(design * weights[:, None], values.ravel() * weights)[0][0]

    counterfactual, fitted_weights = fit_synthetic_did(treated[:before_count], values[:, 1:])
    assert fitted_weights == pytest.approx(unit_weights, abs=1e-4)
    assert np.mean(treated[before_count:] - counterfactual) == pytest.approx(expected, abs=1e-3)
