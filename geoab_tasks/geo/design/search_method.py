"""The default design method: search for the split whose lift has the least modelled variance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from geoab_tasks.geo.data.panel import build_membership_mask
from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.design.assessment import MAX_TESTABLE_MDE
from geoab_tasks.geo.design.budgets import (
    Candidate,
    list_smaller_share_bounds,
    raise_mde,
    select_candidate,
)
from geoab_tasks.geo.design.calibration import (
    calibrate_split,
    fit_fold_models,
    list_mdes,
    measure_cell_errors,
)
from geoab_tasks.geo.design.feasibility import InfeasibleDesignError, explain_infeasibility
from geoab_tasks.geo.design.inputs import DesignInputs
from geoab_tasks.geo.design.method import (
    Clustering,
    Clusterings,
    DesignMethod,
    Designs,
    KChoice,
    KScore,
)
from geoab_tasks.geo.design.objective import Objective, ObjectiveName, is_feasible
from geoab_tasks.geo.design.options import DesignOptions
from geoab_tasks.geo.design.regions import (
    Regions,
    build_regions,
    cluster_targets,
    list_candidate_ks,
)
from geoab_tasks.geo.design.search import RegionAssignment, search_assignments
from geoab_tasks.geo.design.splits import (
    build_split,
    compute_share_violation,
    has_enough_control,
    list_separations_km,
)
from geoab_tasks.geo.design.volumes import IncrementalCost, estimate_test_volume
from geoab_tasks.geo.estimation.holdout import Holdout, extend_to_common_rows
from geoab_tasks.geo.estimation.weighted import WeightedEstimator
from geoab_tasks.parallel import map_in_parallel

# How far the default test share may be missed before the default separation is relaxed.
SHARE_TOLERANCE = 0.05


class SearchMethod(DesignMethod):
    def __init__(
        self, inputs: DesignInputs, *, split_count: int = 1, scores_each_k: bool = False
    ) -> None:
        """`split_count` includes the recommended split."""
        self.inputs, self.split_count, self.scores_each_k = inputs, split_count, scores_each_k
        # Later stages in the same process reuse what `choose_k` computed.
        self._regions: dict[KChoice, Regions] = {}
        self._assignments: dict[KChoice, RegionAssignment | None] = {}

    @cached_property
    def estimator(self) -> WeightedEstimator:
        return WeightedEstimator(self.inputs.screened_timeline)

    def cluster(self) -> Clusterings:
        """Bisect the market by volume. Without coordinates, each target is a cluster."""
        inputs, target_count = self.inputs, int(self.inputs.target_counts.sum())
        # The buffers between groups do not depend on K, so merging groups would gain nothing.
        if inputs.points is None or (inputs.groups and not inputs.options.k):
            return {target_count: Clustering(inputs.target_labels)}
        ks = [inputs.options.k] if inputs.options.k else list_candidate_ks(target_count)
        labels_by_k = cluster_targets(inputs, ks)
        return {k: Clustering(labels_by_k[k]) for k in ks}

    def choose_k(self, clusterings: Clusterings) -> KChoice:
        """Choose the K whose best split has the least cost, for the largest share within a budget.

        Raises InfeasibleDesignError if no split meets the hard constraints.
        """
        options = self.inputs.options
        if not (options.budget and options.incremental_cost):
            return self.require_choice(clusterings)
        candidates = self.iterate_candidates(
            clusterings, [options.duration_days], options.incremental_cost
        )
        candidate = select_candidate(candidates, options.budget)
        if candidate.spend > options.budget:
            min_budget = math.ceil(candidate.spend)
            raise InfeasibleDesignError(
                f"budget = {options.budget:g} buys a smaller lift than any split found can detect. "
                f"The nearest feasible value is budget = {min_budget}.",
                "budget",
                min_budget,
            )
        return candidate.choice

    def group_regions(self, clusterings: Clusterings, choice: KChoice) -> Regions:
        """Merge clusters that are too near each other, or put buffers between them."""
        if choice not in self._regions:
            max_share = self._build_objective(choice).share_bounds[1] / self.inputs.options.cells
            labels = clusterings[choice.k].labels
            self._regions[choice] = build_regions(
                self.inputs, labels, choice.separation_km, max_share
            )
        return self._regions[choice]

    def assign_arms(self, choice: KChoice, regions: Regions) -> tuple[Split, ...]:
        """Search for the best split, then for alternatives that overlap little with better ones."""
        objective, best = self._build_objective(choice), self._get_assignment(choice, regions)
        assert best is not None  # choose_k returns only a feasible choice
        splits = [build_split(objective, best)]
        max_violation = compute_share_violation(objective, best) + SHARE_TOLERANCE
        while len(splits) < self.split_count:
            objective = self._build_objective(choice, splits)
            alternative = self._search(objective, regions)
            if not alternative or compute_share_violation(objective, alternative) > max_violation:
                break
            splits.append(build_split(objective, alternative))
        return tuple(splits)

    def calibrate(
        self, clusterings: Clusterings, choice: KChoice, regions: Regions, splits: tuple[Split, ...]
    ) -> Designs:
        """Cross-validate each split's own search. Alternatives over the budget are dropped."""
        estimator = self.estimator
        fit_fold_models(self.inputs, estimator)  # once, rather than in each forked process

        def calibrate_rank(rank: int) -> Split:
            objective = self._build_objective(choice, splits[:rank])
            return calibrate_split(splits[rank], objective, regions, estimator)

        calibrated = map_in_parallel(calibrate_rank, range(len(splits)))
        best, *alternatives = (self._raise_mde(split, choice.min_mde) for split in calibrated)
        budget, cost = self.inputs.options.budget, self.inputs.options.incremental_cost
        if budget and cost:
            alternatives = [
                split for split in alternatives if self.estimate_spend(split, cost) <= budget
            ]
        alternatives.sort(key=lambda split: split.mde or 0)
        k_scores = self._score_each_k(clusterings, choice, best) if self.scores_each_k else ()
        return Designs((best, *alternatives), k_scores)

    def iterate_candidates(
        self, clusterings: Clusterings, durations_days: Sequence[int], cost: IncrementalCost
    ) -> Iterator[Candidate]:
        """Yield the candidates for any budget: each is cheaper than the last, and no sharper."""
        min_mdes, min_spend = [0.0] * len(durations_days), math.inf
        for choice in filter(None, self._iterate_budget_choices(clusterings)):
            unwidened = self.design_durations(clusterings, choice, durations_days)
            splits = tuple(map(self._raise_mde, unwidened, min_mdes))
            spend = max(self.estimate_spend(split, cost) for split in splits)
            is_too_noisy = max(split.mde or 0 for split in splits) > MAX_TESTABLE_MDE
            if min_spend == math.inf or (spend < min_spend and not is_too_noisy):
                yield Candidate(replace(choice, min_mde=min_mdes[-1]), splits, spend)
                min_mdes, min_spend = [split.mde or 0 for split in splits], spend

    def require_choice(
        self, clusterings: Clusterings, test_share: tuple[float, float] | None = None
    ) -> KChoice:
        """Return the choice of least relative error, or raise InfeasibleDesignError."""
        if choice := self.find_choice(clusterings, "min_mde", test_share):
            return choice
        options = self._get_inputs(test_share).options
        raise explain_infeasibility(options, len(self.inputs.shares), self._is_feasible)

    def find_choice(
        self,
        clusterings: Clusterings,
        objective_name: ObjectiveName,
        test_share: tuple[float, float] | None = None,
    ) -> KChoice | None:
        """Relax the separation until the best split is near the test share; None if infeasible."""
        best_choice, best_violation = None, math.inf
        for separation_km in list_separations_km(self.inputs):
            # Without buffers, the finest regions can form every coarser split too.
            ks = sorted(clusterings, reverse=True)[: None if separation_km else 1]
            assignments = {}
            for choice in (KChoice(k, separation_km, objective_name, test_share) for k in ks):
                if assignment := self._get_assignment(
                    choice, self.group_regions(clusterings, choice)
                ):
                    assignments[choice] = assignment
            if assignments:
                choice, assignment = min(assignments.items(), key=lambda item: item[1].cost)
                violation = compute_share_violation(self._build_objective(choice), assignment)
                if violation <= SHARE_TOLERANCE:
                    return choice
                if violation < best_violation - SHARE_TOLERANCE:
                    best_choice, best_violation = choice, violation
        return best_choice

    def design_durations(
        self, clusterings: Clusterings, choice: KChoice, durations_days: Sequence[int]
    ) -> tuple[Split, ...]:
        """Return the best split of a feasible `choice` at each duration, up to the option's.

        It is searched and cross-validated once: its folds hold out every shorter test too.
        """
        objective, regions = self._build_objective(choice), self.group_regions(clusterings, choice)
        assignment = self._get_assignment(choice, regions)
        assert assignment is not None
        uncalibrated = build_split(objective, assignment)
        longest = calibrate_split(uncalibrated, objective, regions, self.estimator)

        def shorten_split(duration_days: int) -> Split:
            split = replace(longest, duration_days=duration_days)
            errors = measure_cell_errors(self.estimator, split, self.inputs.wait_days)
            notes = tuple(diagnostic.describe() for diagnostic in errors[0].diagnostics)
            mde = max(list_mdes(errors, split))
            return replace(split, mde=mde, caveats=notes + uncalibrated.caveats)

        return tuple(
            longest if days == longest.duration_days else shorten_split(days)
            for days in durations_days
        )

    def estimate_spend(self, split: Split, cost: IncrementalCost) -> float:
        """Return the cost of a lift that equals the calibrated split's MDE."""
        assert split.mde is not None
        volume = estimate_test_volume(self.inputs.get_history(cost.metric), split)
        return cost.price_lift(split.mde, volume)

    def _iterate_budget_choices(self, clusterings: Clusterings) -> Iterator[KChoice | None]:
        yield self.require_choice(clusterings)
        for bounds in list_smaller_share_bounds(self.inputs.options.test_share):
            yield self.find_choice(clusterings, "min_mde", bounds)
        yield self.find_choice(clusterings, "min_budget")
        yield self.find_choice(clusterings, "min_budget_unbalanced")

    def _raise_mde(self, split: Split, min_mde: float) -> Split:
        return raise_mde(split, min_mde, self.estimator, self.inputs.wait_days)

    def _score_each_k(
        self, clusterings: Clusterings, choice: KChoice, best: Split
    ) -> tuple[KScore, ...]:
        candidates_by_region_count: dict[int, list[KChoice]] = {}
        for candidate in (replace(choice, k=k) for k in sorted(clusterings, reverse=True)):
            if (region_count := self.group_regions(clusterings, candidate).k) != best.k:
                candidates_by_region_count.setdefault(region_count, []).append(candidate)

        def find_mde(candidates: list[KChoice]) -> float | None:
            for candidate in candidates:
                if self._get_assignment(candidate, self.group_regions(clusterings, candidate)):
                    [split] = self.design_durations(clusterings, candidate, [best.duration_days])
                    return split.mde
            return None

        other_mdes = map_in_parallel(find_mde, candidates_by_region_count.values())
        mdes = dict(zip(candidates_by_region_count, other_mdes, strict=True)) | {best.k: best.mde}
        return tuple(KScore(k, mde) for k, mde in sorted(mdes.items()))

    def _get_assignment(self, choice: KChoice, regions: Regions) -> RegionAssignment | None:
        if choice not in self._assignments:
            self._assignments[choice] = self._search(self._build_objective(choice), regions)
        return self._assignments[choice]

    def _search(self, objective: Objective, regions: Regions) -> RegionAssignment | None:
        """Return the best assignment for the planned dates; None if it is infeasible."""
        inputs, options = self.inputs, self.inputs.options
        has_forced_test = regions.mask_regions(inputs.is_forced_test)
        has_conflict = (has_forced_test & regions.mask_regions(inputs.is_forced_control)).any()
        forced_control_count = len(np.unique(inputs.target_labels[inputs.is_forced_control]))
        if has_conflict or forced_control_count > (options.max_targets_per_arm or math.inf):
            return None
        timeline = inputs.timeline
        first_row = timeline.start_row + timeline.to_row_count(inputs.wait_days)
        row_count = extend_to_common_rows(timeline, timeline.to_row_count(options.duration_days))
        rows = range(first_row, first_row + row_count)
        noise_model = self.estimator.get_noise_model(Holdout(rows, rows))
        [assignment] = search_assignments(objective, regions, [noise_model])
        is_valid = is_feasible(assignment.cost) and has_enough_control(inputs, assignment)
        return assignment if is_valid else None

    def _build_objective(self, choice: KChoice, better_splits: Sequence[Split] = ()) -> Objective:
        location_ids = self.inputs.timeline.location_ids
        arms = (
            build_membership_mask(location_ids, split.test_locations) for split in better_splits
        )
        return Objective(self._get_inputs(choice.test_share), choice.objective, tuple(arms))

    def _get_inputs(self, test_share: tuple[float, float] | None) -> DesignInputs:
        if test_share is None:
            return self.inputs
        options = self.inputs.options.model_copy(update={"test_share": test_share})
        return self.inputs.replace_constraints(options)

    def _is_feasible(self, options: DesignOptions) -> bool:
        relaxed = SearchMethod(self.inputs.replace_constraints(options))
        relaxed.estimator = self.estimator  # shares the fitted noise models
        return relaxed.find_choice(relaxed.cluster(), "min_mde") is not None
