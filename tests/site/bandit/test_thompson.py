import numpy as np
import pytest

from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.posterior import fit_model
from geoab_tasks.site.bandit.terms import ModelTerms
from geoab_tasks.site.bandit.thompson import allocate_pages


def compute_shares(visits, conversions, seed=0):
    """Return each value's probability, (clusters, values), given counts of that shape."""
    cluster_count, value_count = np.shape(visits)
    labels, codes = np.indices((cluster_count, value_count)).reshape(2, -1)
    visits, conversions = np.ravel(visits).astype(float), np.ravel(conversions).astype(float)
    counts = ConversionCounts(labels, 0 * labels, codes[:, None], visits, visits, conversions)
    model = fit_model(ModelTerms(cluster_count, (), (value_count,), (False,)), counts)
    allocation = allocate_pages(model, counts, np.random.default_rng(seed))
    return np.array([np.bincount(pages[:, 0], shares, value_count) for pages, shares in allocation])


@pytest.mark.parametrize("seed", range(5))
def test_values_without_visits_get_similar_shares(seed):
    assert compute_shares([[0] * 4], [[0] * 4], seed) == pytest.approx(0.25, abs=0.08)


def test_of_two_values_with_equal_rates_the_uncertain_one_is_explored():
    [shares] = compute_shares([[40_000, 20_000, 1_000]], [[2_100, 1_000, 50]])
    assert shares[2] > 0.3
    assert shares[1] < 0.05


@pytest.mark.parametrize("seed", range(5))
def test_probabilities_sum_to_one_for_random_counts(seed):
    rng = np.random.default_rng(seed)
    visits = (10 ** rng.uniform(-1, 7, rng.integers(1, 6, 2))).astype(int)
    shares = compute_shares(visits, rng.binomial(visits, rng.random(visits.shape) ** 3))
    assert shares.sum(axis=1) == pytest.approx(1)
