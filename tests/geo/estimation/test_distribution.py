import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.geo.estimation.distribution import ErrorDistribution

alphas = st.floats(0.01, 0.3)


@given(st.floats(-1, 3), st.floats(0.001, 2), st.floats(1, 50), alphas)
def test_the_interval_excludes_zero_exactly_when_p_is_below_alpha(
    relative, error, degrees_of_freedom, alpha
):
    distribution = ErrorDistribution(error, degrees_of_freedom)
    low, high = distribution.compute_interval(relative, alpha)
    assert low <= relative <= high
    assert (low > 0 or high < 0) == (distribution.compute_p_value(relative) < alpha)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@given(st.floats(0.001, 0.2), st.floats(3, 50), alphas, st.floats(0.5, 0.95))
def test_the_mde_is_detected_with_the_stated_power(
    alternative, error, degrees_of_freedom, alpha, power
):
    distribution = ErrorDistribution(error, degrees_of_freedom, alternative)
    assert distribution.compute_power(
        distribution.compute_mde(alpha, power), alpha
    ) == pytest.approx(power)


def test_a_small_well_known_error_gives_the_textbook_mde():
    assert ErrorDistribution(1e-5, 1e6).compute_mde(0.05, 0.8) == pytest.approx(2.8016e-5, rel=1e-4)


@pytest.mark.parametrize(("alternative", "sign"), [("greater", 1), ("less", -1)])
def test_a_one_sided_test_has_the_textbook_mde_and_ignores_the_other_side(alternative, sign):
    distribution = ErrorDistribution(1e-5, 1e6, alternative)
    assert distribution.compute_mde(0.05, 0.8) == pytest.approx(2.4865e-5, rel=1e-4)
    assert distribution.compute_p_value(sign * 1.6449e-5) == pytest.approx(0.05, rel=1e-3)
    assert distribution.compute_p_value(-sign * 1.6449e-5) == pytest.approx(0.95, rel=1e-3)
