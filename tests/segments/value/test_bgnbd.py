import numpy as np
import pytest

from geoab_tasks.segments.value.bgnbd import BgNbd, RepeatSummary, fit_bgnbd


def simulate_summary(rng, model, customer_count, horizon):
    """Return the summary of BG/NBD customers, and their bookings in the next `horizon` days."""
    rates = rng.gamma(model.r, 1 / model.alpha, customer_count)
    max_repeats = rng.geometric(rng.beta(model.a, model.b, customer_count).clip(1e-9))
    tenures = rng.uniform(100, 700, customer_count)
    times = (rng.exponential(size=(customer_count, 200)) / rates[:, None]).cumsum(axis=1)
    times[np.arange(200) >= max_repeats[:, None]] = np.inf
    is_past = times < tenures[:, None]
    summary = RepeatSummary(is_past.sum(axis=1), np.where(is_past, times, 0).max(axis=1), tenures)
    return summary, (~is_past & (times < tenures[:, None] + horizon)).sum(axis=1)


def test_expected_repeats_equal_the_published_value():
    """Fader, Hardie and Lee's first CDNOW customer, in weeks."""
    model = BgNbd(r=0.243, alpha=4.414, a=0.793, b=2.426)
    summary = RepeatSummary(np.array([2.0]), np.array([30.43]), np.array([38.86]))
    assert model.predict_repeats(summary, 39) == pytest.approx([1.226], abs=0.002)


def test_fit_recovers_planted_parameters_and_their_bookings():
    planted = BgNbd(r=0.8, alpha=50, a=1.2, b=6)
    summary, later_bookings = simulate_summary(np.random.default_rng(0), planted, 20_000, 91)
    fitted = fit_bgnbd(summary)
    assert vars(fitted) == pytest.approx(vars(planted), rel=0.15)
    expected_total = fitted.predict_repeats(summary, 91).sum()
    assert expected_total == pytest.approx(later_bookings.sum(), rel=0.04)


def test_a_daily_customer_is_expected_to_book_almost_daily():
    summary = RepeatSummary(np.array([1400.0]), np.array([1400.0]), np.array([1401.0]))
    assert 80 < BgNbd(0.5, 30, 1.0, 3).predict_repeats(summary, 91)[0] < 91
