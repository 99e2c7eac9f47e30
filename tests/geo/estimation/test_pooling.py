import numpy as np
import pytest

from geoab_tasks import geo
from geoab_tasks.errors import DataError

# The BCG vaccine trials (Colditz et al., 1994): cases and non-cases, vaccinated and then not.
BCG_TRIALS = np.array(
    [
        (4, 119, 11, 128),
        (6, 300, 29, 274),
        (3, 228, 11, 209),
        (62, 13536, 248, 12619),
        (33, 5036, 47, 5761),
        (180, 1361, 372, 1079),
        (8, 2537, 10, 619),
        (505, 87886, 499, 87892),
        (29, 7470, 45, 7232),
        (17, 1699, 65, 1600),
        (186, 50448, 141, 27197),
        (5, 2493, 3, 2338),
        (27, 16886, 29, 17825),
    ]
)


def test_the_bcg_trials_give_metafors_published_values():
    cases = BCG_TRIALS[:, ::2]
    totals = cases + BCG_TRIALS[:, 1::2]
    log_risk_ratios = np.log(cases / totals) @ [1, -1]
    errors = np.sqrt((1 / cases - 1 / totals).sum(axis=1))

    pooled = geo.pool_estimates(log_risk_ratios, errors, alpha=0.05)

    # rma(yi, vi, test="knha"); its I² is that of method="FE", which is computed from Q.
    assert (pooled.estimate, pooled.standard_error) == pytest.approx((-0.7145, 0.1808), abs=1e-4)
    assert pooled.interval == pytest.approx((-1.1084, -0.3206), abs=1e-4)
    assert pooled.p_value == pytest.approx(0.0019, abs=1e-4)
    assert pooled.between_test_deviation == pytest.approx(0.5597, abs=1e-4)
    assert (pooled.q_statistic, pooled.i_squared) == pytest.approx((152.2330, 0.9212), abs=1e-4)
    assert np.exp(pooled.prediction_interval) == pytest.approx((0.14, 1.76), abs=0.005)


@pytest.mark.parametrize("test_count", [2, 3, 5])
@pytest.mark.parametrize("deviation", [0, 0.05])
def test_the_interval_covers_the_mean_effect(test_count, deviation):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        errors, degrees = rng.uniform(0.01, 0.03, test_count), np.full(test_count, 10)
        estimates = rng.normal(0.1, np.hypot(deviation, errors))
        errors *= np.sqrt(rng.chisquare(degrees) / degrees)
        low, high = geo.pool_estimates(estimates, errors, degrees).interval
        covered.append(low < 0.1 < high)
    assert np.mean(covered) > 0.86


@pytest.mark.parametrize("seed", range(10))
def test_pooling_does_not_depend_on_units_or_order(seed):
    rng = np.random.default_rng(seed)
    estimates, errors = rng.normal(size=4), rng.lognormal(-1, 1, 4)
    scale = 10.0 ** rng.integers(-8, 8)
    pooled = geo.pool_estimates(estimates, errors)
    scaled = geo.pool_estimates(scale * estimates[::-1], scale * errors[::-1])
    assert np.divide(scaled.interval, scale) == pytest.approx(pooled.interval, rel=1e-5)
    assert pooled.estimate == pytest.approx(estimates @ pooled.weights)


def test_tests_that_agree_exactly_keep_their_noise():
    pooled = geo.pool_estimates([0.1] * 4, [0.02] * 4)
    assert pooled.standard_error == pytest.approx(0.01)
    assert (pooled.between_test_deviation, pooled.i_squared) == (0, 0)


def test_a_single_test_is_returned_as_it_is():
    pooled = geo.pool_estimates([0.1], [0.02], [10])
    assert pooled.interval == pytest.approx((0.1 - 0.03625, 0.1 + 0.03625), abs=1e-5)
    assert (pooled.test_count, pooled.i_squared) == (1, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "at least one test"),
        (([1, 2], [1]), "lengths are 2, 1 and 2"),
        (([1, np.nan], [1, 1]), r"estimates\[1\]=nan must be finite"),
        (([1, 2], [0, 1]), r"standard_errors\[0\]=0.0 must be positive"),
        (([1, 2], [1, 1], [5, -1]), r"degrees_of_freedom\[1\]=-1.0 must be positive"),
        ((1, 1), "estimates must be a sequence of numbers"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(DataError, match=message):
        geo.pool_estimates(*arguments)
