import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoab_tasks.site.bandit import amount_sample
from geoab_tasks.site.bandit.amount_sample import AmountSample
from geoab_tasks.site.bandit.amounts import compute_amount_cap, find_suspect_amounts


def sample_conversions(row_count):
    """Return log-normal amounts with a median of 55, and uniformly random pages of two slots."""
    rng = np.random.default_rng(0)
    return rng.lognormal(4, 0.8, row_count), rng.integers(2, size=(row_count, 2))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.floats(), max_size=49), st.sampled_from([100, 2_000]))
def test_49_arbitrary_amounts_cannot_set_the_cap(forged, row_count):
    amounts, _ = sample_conversions(row_count)
    cap = compute_amount_cap([*forged, *amounts])
    assert np.quantile(amounts, 0.9) < cap <= 8 * amounts.max()


def test_cap_rises_to_a_heavy_tail_that_has_50_amounts():
    assert compute_amount_cap([10] * 2_000 + [500] * 49) == 80
    assert compute_amount_cap([10] * 2_000 + [500] * 50) == 500


@pytest.mark.parametrize("amounts", [[], [0, -1, np.nan, np.inf, None]])
def test_cap_is_zero_without_a_positive_amount(amounts):
    assert compute_amount_cap(amounts) == 0


def test_burst_is_suspect_only_on_the_value_that_has_it():
    amounts, pages = sample_conversions(2_000)
    assert not find_suspect_amounts(amounts, pages).any()
    forged_rows = np.flatnonzero(pages[:, 1])[:108:3]
    amounts[forged_rows] = 500
    is_suspect = find_suspect_amounts(amounts, pages)
    assert is_suspect[forged_rows].mean() > 0.7
    assert pages[is_suspect, 1].all()


def test_lasting_rise_of_large_amounts_is_not_suspect():
    amounts, pages = sample_conversions(5_000)
    amounts[-800::8] = 500
    assert not find_suspect_amounts(amounts, pages).any()


def test_row_limit_keeps_a_rare_pages_amounts_and_the_order(monkeypatch):
    monkeypatch.setattr(amount_sample, "MAX_AMOUNTS", 100)
    pages = (np.arange(1_000) >= 30).astype(int)[:, None]
    sample = AmountSample.create_empty(1).add_amounts(
        np.zeros(1_000, int), pages, np.arange(1_000.0), np.random.default_rng(0)
    )
    assert len(sample.amounts) == 100
    assert sample.amounts[:30].tolist() == list(range(30))
    assert (np.diff(sample.amounts) > 0).all()
