import pytest

from geoab_tasks.site.bandit.baseline_rate import BaselineRate


@pytest.mark.parametrize(("fitted_conversions", "expected"), [(80, 1), (5_000, 1.6)])
def test_deviation_is_a_change_in_demand_only_if_the_model_is_precise(fitted_conversions, expected):
    baseline = BaselineRate().add_batch(160, 100, fitted_conversions)
    assert baseline.multiplier == pytest.approx(expected, rel=0.01)


def test_error_of_the_first_prediction_is_not_detected_later():
    baseline = BaselineRate().add_batch(20, 200, 0)
    for batch_count in range(1, 200):
        baseline = baseline.add_batch(20, 20, 20 * batch_count)
    assert baseline.multiplier == 1
