import numpy as np
import pandas as pd
import pytest

from geoab_tasks import site
from geoab_tasks.site.bandit import genetic
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.genetic import POPULATION_SIZE, Population
from geoab_tasks.site.bandit.pages import PageSpace

SPACE = PageSpace.from_slots({f"slot{n}": list("abcd") for n in range(8)})


def make_population(pages, rates):
    """Return a population, and counts of a million visits at each of `rates` (clusters, pages)."""
    clusters, members = np.indices(np.shape(rates)).reshape(2, -1)
    visits = np.full(len(members), 1e6)
    periods, conversions = np.zeros_like(clusters), visits * np.ravel(rates)
    counts = ConversionCounts(clusters, periods, pages[members], visits, visits, conversions)
    return Population(pages, np.zeros(np.shape(rates))), counts


def test_allocation_is_proportional_to_each_clusters_rates():
    population, counts = make_population(np.array([[0] * 8, [1] * 8]), [[0.1, 0.3], [0.2, 0.2]])
    shares = [probabilities for _, probabilities in population.allocate_pages(counts)]
    assert np.allclose(shares, [[0.25, 0.75], [0.5, 0.5]], atol=1e-3)


def test_children_recombine_parents_and_inherit_their_mean_rate(monkeypatch):
    monkeypatch.setattr(genetic, "MUTATION_RATE", 0)
    population, counts = make_population(np.array([[0] * 8, [1] * 8]), [[0.1, 0.3]])
    generation = population.create_next_generation(counts, SPACE, np.random.default_rng(0))
    is_child = np.ptp(generation.pages, axis=1) > 0
    assert is_child.any()
    assert set(generation.pages.ravel()) == {0, 1}
    assert generation.estimate_rates(counts)[0, is_child] == pytest.approx(0.2, abs=1e-3)


def test_best_page_of_a_low_rate_cluster_survives():
    rng = np.random.default_rng(0)
    pages = Population.initialize(SPACE, rng).pages
    rates = np.array(
        [np.linspace(0.01, 0.5, POPULATION_SIZE), np.linspace(0.02, 0.01, POPULATION_SIZE)]
    )
    population, counts = make_population(pages, rates)
    survivors = population.create_next_generation(counts, SPACE, rng).pages.tolist()
    assert len(survivors) == POPULATION_SIZE
    assert [pages[member].tolist() in survivors for member in (0, 1, -1)] == [True, False, True]


def test_generations_improve_the_population():
    rng, visitors = np.random.default_rng(0), pd.DataFrame(index=range(5_000))
    slots = dict(zip(SPACE.slots[:5], SPACE.values, strict=False))
    optimizer = site.Optimizer(slots, method="proportional", breed_every=5_000)
    for _ in range(12):
        pages = optimizer.choose(visitors)
        good_value_counts = (pages == "a").sum(axis=1)
        optimizer.learn(visitors, pages, rng.random(5_000) < 0.05 + 0.05 * good_value_counts)
    assert good_value_counts.mean() > 3  # A uniformly random page has 1.25.


def test_population_is_recoded_after_set_slots():
    optimizer = site.Optimizer({"headline": ["a", "b"]}, method="proportional")
    optimizer.set_slots({"headline": ["b", "c"], "button": ["x", "y"]})
    pages = {"".join(variant.page.values()) for variant in optimizer.policy().variants}
    assert pages == {"bx", "by", "cx", "cy"}
