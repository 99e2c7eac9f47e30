"""The `proportional` method: a genetic algorithm whose pages are shown in proportion to rate."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from geoab_tasks.site.arrays import Floats, Ints, find_unique_rows
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.pages import PageSpace

POPULATION_SIZE = 16
MUTATION_RATE = 0.1  # per slot
PRIOR_VISITS = 50  # the weight of a page's inherited rate, in visits


@dataclass(frozen=True)
class Population:
    """An immutable generation of pages. All `counts` arguments are by cluster."""

    pages: Ints  # (members, slots)
    # (clusters, members). 0 for a page without parents, whose prior is its cluster's rate.
    inherited_rates: Annotated[Floats, Field(alias="inherited")]
    generation_visits: Annotated[int, Field(alias="visits")] = 0

    @classmethod
    def initialize(cls, space: PageSpace, rng: np.random.Generator) -> "Population":
        """Sample up to POPULATION_SIZE distinct pages."""
        pages, _ = find_unique_rows(space.sample_pages(20 * POPULATION_SIZE, rng))
        pages = rng.permutation(pages)[:POPULATION_SIZE]
        return cls(pages, np.zeros((1, len(pages))))

    def estimate_rates(self, counts: ConversionCounts) -> Floats:
        """Return conversion rates, (clusters, members), shrunk towards the inherited rates."""
        cluster_count = len(self.inherited_rates)
        visits, conversions = counts.sum_by_page(self.pages, cluster_count)
        cluster_rates = counts.compute_group_rates(cluster_count)
        prior = np.where(self.inherited_rates > 0, self.inherited_rates, cluster_rates[:, None])
        return np.asarray((conversions + PRIOR_VISITS * prior) / (visits + PRIOR_VISITS))

    def allocate_pages(self, counts: ConversionCounts) -> list[tuple[Ints, Floats]]:
        """Return each cluster's pages, (members, slots), and their probabilities, (members,)."""
        return [(self.pages, rates / rates.sum()) for rates in self.estimate_rates(counts)]

    def create_next_generation(
        self, counts: ConversionCounts, space: PageSpace, rng: np.random.Generator
    ) -> "Population":
        """Apply roulette-wheel selection, uniform crossover, mutation and elitist survival."""
        rates = self.estimate_rates(counts)
        fitness = rates.max(axis=0)
        first, second = rng.choice(len(fitness), (2, POPULATION_SIZE), p=fitness / fitness.sum())
        shape = (POPULATION_SIZE, len(space.slots))
        children = np.where(rng.random(shape) < 0.5, self.pages[first], self.pages[second])
        mutations = space.sample_pages(POPULATION_SIZE, rng)
        children = np.where(rng.random(shape) < MUTATION_RATE, mutations, children)

        inherited = np.hstack([self.inherited_rates, (rates[:, first] + rates[:, second]) / 2])
        pool = Population(np.vstack([self.pages, children]), inherited)._deduplicate()
        rates = pool.estimate_rates(counts)
        ranking = [*rates.argmax(axis=1), *np.argsort(-rates.max(axis=0), kind="stable")]
        survivors = list(dict.fromkeys(ranking))[:POPULATION_SIZE]
        return Population(pool.pages[survivors], pool.inherited_rates[:, survivors])

    def remap_clusters(self, previous_ids: Ints, cluster_ids: Ints) -> "Population":
        """Align the inherited rates with `cluster_ids`. A new cluster inherits no rates."""
        matches = cluster_ids[:, None] == previous_ids
        return replace(self, inherited_rates=matches @ self.inherited_rates)

    def recode_pages(
        self, space: PageSpace, previous_space: PageSpace, rng: np.random.Generator
    ) -> "Population":
        """Convert to `space`. Sample new slots, removed values and missing members at random."""
        pages = space.recode_pages(self.pages, previous_space)
        pages = np.where(pages < 0, space.sample_pages(len(pages), rng), pages)
        new_pages = Population.initialize(space, rng).pages
        inherited = np.pad(self.inherited_rates, [(0, 0), (0, len(new_pages))])
        pool = Population(np.vstack([pages, new_pages]), inherited)._deduplicate()
        return Population(
            pool.pages[:POPULATION_SIZE],
            pool.inherited_rates[:, :POPULATION_SIZE],
            self.generation_visits,
        )

    def _deduplicate(self) -> "Population":
        kept = np.sort(np.unique(self.pages, axis=0, return_index=True)[1])
        return replace(self, pages=self.pages[kept], inherited_rates=self.inherited_rates[:, kept])
