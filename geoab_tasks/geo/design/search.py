"""Local search for the assignment of regions to arms, vectorised over starts and noise models."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Ints, Mask, divide_or_zero
from geoab_tasks.geo.data.split import CONTROL
from geoab_tasks.geo.design.objective import (
    COUNT,
    IDIOSYNCRATIC_VARIANCE,
    SHARE,
    SIZE_SHARES,
    Objective,
    is_feasible,
)
from geoab_tasks.geo.design.regions import Regions
from geoab_tasks.geo.estimation.noise import NoiseModel

START_COUNT = 8
MAX_STEPS = 150  # per cell
MAX_STEPS_WITHOUT_IMPROVEMENT = 20  # per cell, for a chain that is feasible
MOVES_PER_STEP = 64
MAX_ENUMERATED_ASSIGNMENTS = 2_048


@dataclass(frozen=True, eq=False)
class RegionAssignment:
    regions: Regions
    arms: Ints  # (regions,): CONTROL, or the cell from 1
    cost: float


def search_assignments(
    objective: Objective, regions: Regions, noise_models: Sequence[NoiseModel]
) -> list[RegionAssignment]:
    """Return the assignment of least cost under each noise model. It may be infeasible."""
    inputs, arm_count = objective.inputs, objective.inputs.options.cells + 1
    is_allowed = np.ones((regions.k, arm_count), dtype=bool)
    is_allowed[regions.mask_regions(inputs.is_forced_test), CONTROL] = False
    is_allowed[regions.mask_regions(inputs.is_forced_control)] = np.arange(arm_count) == CONTROL
    features = objective.build_features(regions, noise_models)

    if np.log(is_allowed.sum(axis=1)).sum() <= np.log(MAX_ENUMERATED_ASSIGNMENTS):
        all_arms = np.array(list(itertools.product(*map(np.flatnonzero, is_allowed))))
        candidates = [all_arms] * len(noise_models)
    else:
        rng = np.random.default_rng(inputs.options.seed)
        starts = np.array(
            [
                [_draw_start(objective, by_region, is_allowed, rng) for _ in range(START_COUNT)]
                for by_region in features
            ]
        )
        improved = _improve_chains(objective, features, starts, is_allowed, rng)
        candidates = np.split(improved, len(noise_models))

    assignments = []
    for arms, model_features in zip(candidates, features, strict=True):
        costs = objective.compute_cost(_sum_by_arm(arms, model_features, arm_count))
        assignments.append(RegionAssignment(regions, arms[costs.argmin()], float(costs.min())))
    return assignments


def _sum_by_arm(arms: Ints, features: Floats, arm_count: int) -> Floats:
    """(features, arms, assignments), from (assignments, regions) and (regions, features)."""
    return np.ascontiguousarray(((arms[:, None] == np.arange(arm_count)[:, None]) @ features).T)


def _draw_start(
    objective: Objective, features: Floats, is_allowed: Mask, rng: np.random.Generator
) -> Ints:
    """Fill the test arm from each size class, in a random order that favours low variance."""
    options, shares = objective.inputs.options, features[:, SHARE]
    is_forced = ~is_allowed[:, CONTROL]
    variance_per_share = divide_or_zero(features[:, IDIOSYNCRATIC_VARIANCE], shares)
    size_classes = features[:, SIZE_SHARES].argmax(axis=1)
    class_volumes = objective.inputs.size_shares.sum(axis=0)
    target_fraction = np.mean(objective.share_bounds) / class_volumes.sum()

    order = np.lexsort((variance_per_share * rng.lognormal(0, 0.5, len(shares)), ~is_forced))
    is_test = is_forced.copy()
    for size_class, class_volume in enumerate(class_volumes):
        queue = order[(is_allowed[:, 1] & (size_classes == size_class))[order]]
        midpoints = np.cumsum(shares[queue]) - shares[queue] / 2
        is_test[queue[midpoints < target_fraction * class_volume]] = True

    test_indices = np.flatnonzero(is_test)
    test_indices = test_indices[np.argsort(-shares[test_indices], kind="stable")]
    max_targets = (options.max_targets_per_arm or np.inf) * options.cells
    if features[test_indices, COUNT].sum() > max_targets:  # few targets must be large ones
        queue = np.lexsort((-shares / features[:, COUNT], ~is_forced))
        queue = queue[is_allowed[queue, 1]]
        is_within_limits = np.cumsum(features[queue, COUNT]) <= max_targets
        is_within_limits &= np.cumsum(shares[queue]) <= objective.share_bounds[1]
        test_indices = queue[is_within_limits | is_forced[queue]]
    arms = np.full(len(shares), CONTROL)
    arms[test_indices] = 1 + np.arange(len(test_indices)) % options.cells
    return arms


def _improve_chains(
    objective: Objective, features: Floats, starts: Ints, is_allowed: Mask, rng: np.random.Generator
) -> Ints:
    """At each step, every chain takes the best of some random moves if it lowers the cost.

    `features` is (noise models, regions, features), and `starts` is (noise models, START_COUNT,
    regions). Each start begins a chain, and the result is (chains, regions).
    """
    arm_count, cell_count = is_allowed.shape[1], objective.inputs.options.cells
    arms = np.concatenate(starts)
    idle_steps = np.zeros(len(arms), dtype=int)
    movable = np.flatnonzero(is_allowed.sum(axis=1) > 1)
    one_hot, by_feature = np.eye(arm_count), np.moveaxis(features, 2, 0).copy()
    totals = np.dstack(
        [_sum_by_arm(*pair, arm_count) for pair in zip(starts, features, strict=True)]
    )
    costs = objective.compute_cost(totals)
    for _ in range(MAX_STEPS * cell_count):
        is_improving = idle_steps < MAX_STEPS_WITHOUT_IMPROVEMENT * cell_count
        chains = np.flatnonzero(is_improving | ~is_feasible(costs))
        if not len(chains):
            break
        # Two regions in different arms swap; of two in the same arm, the first moves alone.
        first, second = rng.choice(movable, (2, MOVES_PER_STEP))
        source, target = arms[:, first][chains], arms[:, second][chains]
        is_swap = source != target
        other_arm = (source + rng.integers(1, arm_count, MOVES_PER_STEP)) % arm_count
        target = np.where(is_swap, target, other_arm)

        moved = _compute_moved_features(by_feature, chains // START_COUNT, first, second, is_swap)
        direction = one_hot.take(target, axis=1) - one_hot.take(source, axis=1)
        move_totals = moved[:, None] * direction  # (features, arms, chains, moves)
        move_totals += totals.take(chains, axis=2)[..., None]
        is_valid = is_allowed[first, target] & (is_allowed[second, source] | ~is_swap)
        move_costs = np.where(is_valid, objective.compute_cost(move_totals), np.inf)

        improved = np.flatnonzero(move_costs.min(axis=1) < costs[chains])
        chain, move = chains[improved], move_costs.argmin(axis=1)[improved]
        totals[..., chain] = move_totals[..., improved, move]
        costs[chain] = move_costs[improved, move]
        arms[chain, second[move]] = source[improved, move]
        arms[chain, first[move]] = target[improved, move]
        idle_steps[chains] += 1
        idle_steps[chain] = 0
    return arms


def _compute_moved_features(
    features: Floats, model_indices: Ints, first: Ints, second: Ints, is_swap: Mask
) -> Floats:
    """(features, chains, moves): those of the region `first`, less those of `second` in a swap.

    `features` is (features, noise models, regions). The chains of a model share both variants.
    """
    single = features.take(first, axis=2)
    variants = np.stack([single, single - features.take(second, axis=2)], axis=2)
    indices = (2 * model_indices[:, None] + is_swap) * len(first) + np.arange(len(first))
    return np.asarray(variants.reshape(len(features), -1).take(indices, axis=1))
