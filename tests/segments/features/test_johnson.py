import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from geoab_tasks.segments import JohnsonTransformer
from geoab_tasks.segments.features.johnson import fit_johnson_curve


@pytest.mark.parametrize(
    ("family", "distribution"),
    [
        ("SN", stats.norm(5, 2)),
        ("SL", stats.lognorm(1.0, loc=3, scale=40)),
        ("SU", stats.johnsonsu(-0.8, 1.1, loc=10, scale=4)),
        ("SB", stats.johnsonsb(0.7, 0.8, loc=2, scale=30)),
    ],
)
def test_each_family_is_identified_and_normalized(family, distribution):
    values = distribution.rvs(20_000, random_state=0)
    curve = fit_johnson_curve(values)
    assert curve.family == family
    assert np.abs(curve(values) - stats.norm.ppf(distribution.cdf(values))).mean() < 0.03


def test_left_skew_is_removed():
    values = 100 - stats.lognorm(0.8).rvs(5_000, random_state=0)
    assert abs(stats.skew(fit_johnson_curve(values)(values))) < 0.1


def test_a_zero_inflated_share_does_not_become_binary():
    rng = np.random.default_rng(0)
    booking_counts = 1 + rng.poisson(5, 10_000)
    shares = rng.binomial(booking_counts, rng.beta(0.3, 3, 10_000)) / booking_counts
    curve = fit_johnson_curve(shares)
    z_minimum, z_middle, z_maximum = curve(np.array([0, 0.2, 1]))
    assert (shares == 0).mean() > 0.6
    assert z_maximum - z_middle > 0.5 * (z_middle - z_minimum)
    assert abs(stats.skew(curve(shares))) < stats.skew(shares)


def test_an_extreme_outlier_stays_finite_and_does_not_distort_the_curve():
    values = stats.lognorm(0.7).rvs(5_000, random_state=0)
    curve = fit_johnson_curve(values)
    outlier_curve = fit_johnson_curve(np.r_[values, 1e9])
    assert np.abs(curve(values) - outlier_curve(values)).mean() < 0.02
    assert outlier_curve(values).max() < outlier_curve(np.array([1e9]))[0] < 30


NUMBERS = st.one_of(st.integers(0, 3), st.integers(-(10**9), 10**9).map(lambda n: n / 1000))


@given(st.lists(NUMBERS, min_size=1, max_size=60), st.lists(NUMBERS, max_size=20))
def test_the_curve_is_monotonic_and_finite_outside_its_range(training_values, new_values):
    curve = fit_johnson_curve(np.array(training_values, float))
    transformed = curve(np.unique([*training_values, *new_values, -1e12, 1e12]))
    assert np.isfinite(transformed).all()
    assert (np.diff(transformed) >= 0).all()
    assert transformed[0] < transformed[-1]


@parametrize_with_checks([JohnsonTransformer()])
def test_the_transformer_passes_scikit_learns_checks(estimator, check):
    if "array_api" not in str(check):
        check(estimator)
