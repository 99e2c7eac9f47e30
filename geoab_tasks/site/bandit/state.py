"""The optimizer's immutable state, and its transitions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import logsumexp

from geoab_tasks.site.arrays import Floats, Ints
from geoab_tasks.site.bandit import thompson
from geoab_tasks.site.bandit.amount_sample import AmountSample
from geoab_tasks.site.bandit.baseline_rate import BaselineRate
from geoab_tasks.site.bandit.conversion_counts import ConversionCounts
from geoab_tasks.site.bandit.genetic import Population
from geoab_tasks.site.bandit.pages import UNKNOWN_VALUE, PageSpace
from geoab_tasks.site.bandit.posterior import ConversionModel, compute_log_bayes_factor, fit_model
from geoab_tasks.site.bandit.revenue import (
    AmountStatistics,
    RevenueModel,
    compute_calibration_factor,
)
from geoab_tasks.site.bandit.slot_history import SlotHistory
from geoab_tasks.site.bandit.terms import ModelTerms
from geoab_tasks.site.traffic.monitor import TrafficMonitor
from geoab_tasks.site.visitors.clustering import VisitorClustering
from geoab_tasks.site.visitors.partitioning import find_superclusters

MIN_CLUSTERS_FOR_SUPERCLUSTERS = 5
MAX_VALUES_FOR_SUPERCLUSTERS = 100  # With more values, superclusters would triple the fit time.


class RandomStream(IntEnum):
    """Independent random streams, so that one operation never changes another's draws."""

    MAP = 0
    VARIANTS = 1
    POLICY = 2
    CHOICE = 3
    FINDINGS = 4


@dataclass(frozen=True)
class OptimizerState:
    """Everything that `Optimizer.to_dict` stores under "state". Aliases are the stored keys."""

    seed: int
    recluster_every: int
    breed_every: int
    space: PageSpace
    clustering: Annotated[VisitorClustering, Field(alias="audience")]
    recorded_counts: Annotated[ConversionCounts, Field(alias="evidence")]  # see `slot_history`
    population: Population | None  # None unless the method is "proportional"
    model: Annotated[ConversionModel, Field(alias="estimate")]
    baseline: Annotated[BaselineRate, Field(alias="level")] = field(default_factory=BaselineRate)
    step_count: Annotated[int, Field(alias="steps")] = 0  # Each transition gets new random draws.
    amount_sample: AmountSample | None = None  # None unless the objective is "revenue"
    amount_model: ConversionModel | None = None  # None without `amount_statistics`
    recorded_space: PageSpace | None = None  # None until it differs from `space`
    slot_renames: tuple[tuple[str, str], ...] = ()
    monitor: TrafficMonitor | None = None  # None until `Optimizer.learn` screens a batch

    def create_rng(self, stream: RandomStream, *extra_seeds: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, self.step_count, *extra_seeds])

    @cached_property
    def slot_history(self) -> SlotHistory:
        """Interprets the page codes of `recorded_counts` and `amount_sample`."""
        return SlotHistory(self.space, self.recorded_space or self.space, self.slot_renames)

    @cached_property
    def node_counts(self) -> ConversionCounts:
        return self.slot_history.project_counts(self.recorded_counts)

    @cached_property
    def cluster_counts(self) -> ConversionCounts:
        return self.node_counts.remap_groups(self.clustering.node_labels)

    @cached_property
    def calibration_factor(self) -> float:
        """The ratio of observed to predicted conversions over all counted visits."""
        counts = self.cluster_counts
        return compute_calibration_factor(self.model, counts, counts.visits)

    @cached_property
    def amount_statistics(self) -> AmountStatistics | None:
        """None if the objective is "conversions", or if there are too few amounts."""
        if (sample := self.amount_sample) is None:
            return None
        labels = self.clustering.node_labels[sample.nodes]
        cluster_count = len(self.clustering.cluster_ids)
        pages = self.slot_history.project_pages(sample.pages)
        strata = self.slot_history.assign_strata(sample.pages, self.recorded_counts)
        return AmountStatistics.from_amounts(
            sample.batches, labels, pages, strata, sample.amounts, cluster_count
        )

    @cached_property
    def objective_model(self) -> ConversionModel:
        """The posterior of the log objective per visit, for use with `cluster_counts`."""
        return self.build_objective_model(lambda model, _: model)

    def build_objective_model(
        self, refit: Callable[[ConversionModel, ConversionCounts], ConversionModel]
    ) -> ConversionModel:
        """Return `objective_model` after applying `refit` to each part and the part's counts."""
        model, statistics = refit(self.model, self.cluster_counts), self.amount_statistics
        if self.amount_model is None or statistics is None:
            return model
        return RevenueModel.from_parts(
            model, refit(self.amount_model, statistics.counts), statistics
        )

    @cached_property
    def variance_inflation(self) -> float:
        """The variance of the log objective's estimate, relative to the log conversion rate's."""
        statistics = self.amount_statistics
        return 1.0 if statistics is None else 1 + statistics.dispersion / statistics.elasticity**2

    @cached_property
    def log_bayes_factor(self) -> float:
        """The evidence that pages differ in conversion rate, in mean amount, or in both."""
        rates = compute_log_bayes_factor(self.model.terms, self.cluster_counts)
        if self.amount_statistics is None:
            return rates
        amounts = compute_log_bayes_factor(self.model.terms, self.amount_statistics.counts)
        return float(logsumexp([rates, amounts, rates + amounts], b=1 / 3))

    @cached_property
    def objective_counts(self) -> ConversionCounts:
        """`cluster_counts`, with each conversion weighted by its page's relative mean amount."""
        counts, statistics = self.cluster_counts, self.amount_statistics
        if self.amount_model is None or statistics is None:
            return counts
        model = statistics.rescale_model(self.amount_model)
        amounts = np.exp(model.predict_log_rates(counts.groups, counts.pages))
        weights = amounts / np.average(amounts, weights=counts.visits + counts.conversions)
        return replace(counts, conversions=weights * counts.conversions)

    @cached_property
    def allocation(self) -> list[tuple[Ints, Floats]]:
        """Each cluster's pages, (variants, slots), and their probabilities, (variants,)."""
        if self.population is not None:
            return self.population.allocate_pages(self.objective_counts)
        rng = self.create_rng(RandomStream.POLICY)
        return thompson.allocate_pages(self.objective_model, self.cluster_counts, rng)

    def with_clustering(
        self, clustering: VisitorClustering, node_mapping: Ints | None = None
    ) -> "OptimizerState":
        """Replace the clustering. `node_mapping` is each old node's index in a retrained map."""
        state = replace(self, clustering=clustering, step_count=self.step_count + 1)
        if node_mapping is not None:
            counts, sample = self.recorded_counts.remap_groups(node_mapping), self.amount_sample
            sample = sample and replace(sample, nodes=node_mapping[sample.nodes])
            state = replace(state, recorded_counts=counts, amount_sample=sample)
        elif np.array_equal(clustering.node_clusters, self.clustering.node_clusters):
            return state
        if self.population is not None:
            previous_ids = self.clustering.cluster_ids
            population = self.population.remap_clusters(previous_ids, clustering.cluster_ids)
            state = replace(state, population=population)
        return state._refit_model()

    def with_space(self, space: PageSpace, renamed: Mapping[str, str]) -> "OptimizerState":
        """Rename slots, and then replace the slots and values. All counts are kept."""
        previous = self.slot_history.rename_slots(renamed)
        history = previous.with_space(space)
        if history == self.slot_history:
            return self
        rng = self.create_rng(RandomStream.VARIANTS)
        population = self.population and self.population.recode_pages(space, previous.current, rng)
        return replace(self._recode_pages(history, previous), population=population)._refit_model()

    def with_outcomes(
        self, nodes: Ints, pages: pd.DataFrame, visits: Floats, conversions: Floats, amounts: Floats
    ) -> "OptimizerState":
        """Add one row of counts per visitor, refit, and create a generation if one is due."""
        pages = self.slot_history.resolve_renames(pages)
        history = self.slot_history.with_pages(pages)
        state = self
        if history != self.slot_history:
            state = self._recode_pages(history, self.slot_history)
        codes = history.recorded.encode_frame(pages)
        return state._add_counts(nodes, codes, visits, conversions, amounts)

    def _recode_pages(self, history: SlotHistory, previous: SlotHistory) -> "OptimizerState":
        counts, sample = self.recorded_counts, self.amount_sample
        counts = counts.aggregate_by(counts.groups, history.recode_pages(counts.pages, previous))
        sample = sample and replace(sample, pages=history.recode_pages(sample.pages, previous))
        return replace(
            self,
            space=history.current,
            recorded_space=history.recorded,
            slot_renames=history.renames,
            recorded_counts=counts,
            amount_sample=sample,
        )

    def _predict_conversions(self, nodes: Ints, pages: Ints, visits: Floats) -> float:
        """Return the expected conversions of recorded `pages` in the latest period."""
        history, counts = self.slot_history, self.recorded_counts
        batch = ConversionCounts(
            self.clustering.node_labels[nodes],
            np.full(len(nodes), counts.latest_period),
            history.project_pages(pages),
            visits=visits,
            exposure=visits,
            conversions=np.zeros(len(nodes)),
            strata=history.assign_strata(pages, counts),
        )
        log_rates = self.model.terms.build_design_with_drift(batch) @ self.model.coefficients
        return float(visits @ np.exp(log_rates))

    def _add_counts(
        self, nodes: Ints, pages: Ints, visits: Floats, conversions: Floats, amounts: Floats
    ) -> "OptimizerState":
        node_labels, counts = self.clustering.node_labels, self.recorded_counts
        predicted_conversions = self._predict_conversions(nodes, pages, visits)
        baseline = self.baseline.add_batch(
            conversions.sum(), predicted_conversions, counts.conversions.sum()
        )
        # Late conversions have no visits, so they cannot start a period.
        period = counts.latest_period + (counts.is_period_full and visits.any())
        periods, exposure = np.full(len(nodes), period), baseline.multiplier * visits
        batch = ConversionCounts(nodes, periods, pages, visits, exposure, conversions)
        rng = self.create_rng(RandomStream.VARIANTS)
        counts = counts.add_counts(batch).limit_rows(node_labels, self.clustering.map.hits, rng)
        sample = self.amount_sample and self.amount_sample.add_amounts(nodes, pages, amounts, rng)
        state = replace(self, recorded_counts=counts, baseline=baseline, amount_sample=sample)
        state = state._refit_model()
        if self.population is None:
            return state
        generation_visits = self.population.generation_visits + int(visits.sum())
        population = replace(self.population, generation_visits=generation_visits)
        if generation_visits >= self.breed_every:
            population = population.create_next_generation(state.objective_counts, self.space, rng)
        return replace(state, population=population)

    def _refit_model(self) -> "OptimizerState":
        terms = build_terms(self.space, self.clustering, self.node_counts)
        model = fit_model(terms, self.cluster_counts, warm_start=self.model)
        amount_model = None
        if statistics := self.amount_statistics:
            amount_model = fit_model(terms, statistics.counts, warm_start=self.amount_model)
        return replace(self, model=model, amount_model=amount_model, step_count=self.step_count + 1)


def build_terms(
    space: PageSpace, clustering: VisitorClustering, counts: ConversionCounts
) -> ModelTerms:
    """Build the model terms for the current slots and clusters."""
    has_unknown_value = (counts.pages == UNKNOWN_VALUE).any(axis=0).tolist()
    cluster_count, slot_sizes = len(clustering.cluster_ids), space.slot_sizes.tolist()
    superclusters: tuple[int, ...] = ()
    if (
        cluster_count >= MIN_CLUSTERS_FOR_SUPERCLUSTERS
        and sum(slot_sizes) <= MAX_VALUES_FOR_SUPERCLUSTERS
    ):
        superclusters = find_superclusters(clustering.map, clustering.node_labels)
    stratum_count = int(counts.strata.max(initial=0) - counts.strata.min(initial=0)) + 1
    return ModelTerms(
        cluster_count, superclusters, tuple(slot_sizes), tuple(has_unknown_value), stratum_count
    )
