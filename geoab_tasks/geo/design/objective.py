"""The cost of a split: the log of its modelled variance, plus a penalty per violated constraint.

Every term is a function of sums over the arms' regions. A move therefore changes a short vector
of totals, and takes the same time to evaluate in a market of any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from geoab_tasks.config.design import DEFAULT_MULTI_CELL_TEST_SHARE, DEFAULT_TEST_SHARE
from geoab_tasks.geo.data.arrays import Floats, Mask
from geoab_tasks.geo.design.balance import compute_imbalance
from geoab_tasks.geo.design.geography import add_geographic_loadings
from geoab_tasks.geo.design.inputs import DesignInputs
from geoab_tasks.geo.design.regions import Regions
from geoab_tasks.geo.estimation.factors import FACTOR_COUNT
from geoab_tasks.geo.estimation.noise import EPSILON, NoiseModel

# In order of preference. A budget overrides the default test share, then the default imbalance.
ObjectiveName = Literal["min_mde", "min_budget", "min_budget_unbalanced"]

MIN_TEST_SHARE_WITH_BUDGET = 0.02
DEFAULT_MAX_IMBALANCE = 0.2
MAX_SEGMENT_IMBALANCE = 0.01
MAX_OVERLAP = 0.7  # of an alternative's test volume, with each better split
MATCHING_PRECISION_SHARE = 0.3  # of the market's precision, which the control can spend on factors

# In units of log variance.
INFEASIBILITY_PENALTY = 1_000.0
TEST_SHARE_PENALTY = 100.0
IMBALANCE_PENALTY = 10.0

# The columns of a region's features. Segments, then overlaps, follow in varying number.
COUNT, SHARE, MODEL_SHARE, IDIOSYNCRATIC_VARIANCE, PRECISION = range(5)
SIZE_SHARES = slice(5, 8)
TEST_LOADINGS = slice(SIZE_SHARES.stop, SIZE_SHARES.stop + FACTOR_COUNT)
CONTROL_LOADINGS = slice(TEST_LOADINGS.stop, TEST_LOADINGS.stop + FACTOR_COUNT)
FIRST_SEGMENT = CONTROL_LOADINGS.stop


@dataclass(frozen=True, eq=False)
class Objective:
    """Evaluates `totals` of shape (features, arms, ...), in which arm 0 is the control.

    The short axes come first, because numpy is slow to loop over a short last axis.
    """

    inputs: DesignInputs
    name: ObjectiveName = "min_mde"
    better_test_arms: tuple[Mask, ...] = ()  # each (locations,); the split must differ from them

    @property
    def minimizes_budget(self) -> bool:
        """Whether the error is measured in incremental orders, rather than relative."""
        return self.name != "min_mde"

    @property
    def share_bounds(self) -> tuple[float, float]:
        """The test share's minimum and maximum, for all cells together."""
        options = self.inputs.options
        low, high = DEFAULT_TEST_SHARE if options.cells == 1 else DEFAULT_MULTI_CELL_TEST_SHARE
        low = MIN_TEST_SHARE_WITH_BUDGET if self.minimizes_budget else low
        return options.test_share or (low, high)

    def build_features(self, regions: Regions, noise_models: Sequence[NoiseModel]) -> Floats:
        """Return (noise models, regions, features)."""
        if (factors := self.inputs.geographic_factors) is not None:
            noise_models = [add_geographic_loadings(noise, factors) for noise in noise_models]
        return np.stack(
            [regions.sum_by_region(self._build_location_features(noise)) for noise in noise_models]
        )

    def compute_cost(self, totals: Floats) -> Floats:
        """Return the cost, of shape (...). Lower is better."""
        inputs, options, cells = self.inputs, self.inputs.options, totals[:, 1:]
        variances = _compute_variances(totals)
        if self.minimizes_budget:
            variances = variances * cells[MODEL_SHARE].clip(EPSILON) ** 2
        cost = np.log(variances.max(axis=0))
        violation = (totals[COUNT] < 0.5).sum(axis=0) * 10.0

        share = cells[SHARE].sum(axis=0)
        low, high = self.share_bounds
        share_violation = _compute_excess(share, high) + _compute_excess(low, share)
        if options.test_share:
            violation += share_violation
        else:
            cost += TEST_SHARE_PENALTY * share_violation

        imbalance = compute_imbalance(cells[SIZE_SHARES], inputs.market_size_mix)
        if options.max_imbalance is not None:
            violation += _compute_excess(imbalance, options.max_imbalance).sum(axis=0)
        elif self.name != "min_budget_unbalanced":
            excess = _compute_excess(imbalance, DEFAULT_MAX_IMBALANCE)
            cost += IMBALANCE_PENALTY * excess.mean(axis=0)

        if limit := options.max_targets_per_arm:
            violation += _compute_excess(cells[COUNT] / limit, 1).sum(axis=0)

        first_overlap = FIRST_SEGMENT + inputs.segment_volumes.shape[1]
        if first_overlap > FIRST_SEGMENT:
            imbalance = compute_imbalance(
                totals[FIRST_SEGMENT:first_overlap], inputs.segment_volumes.sum(axis=0)
            )
            excess = _compute_excess(imbalance, MAX_SEGMENT_IMBALANCE)
            cost += IMBALANCE_PENALTY * excess.sum(axis=0)
        if self.better_test_arms:
            overlaps = cells[first_overlap:].sum(axis=1)
            unforced_share = share - inputs.shares @ inputs.is_forced_test
            violation += _compute_excess(overlaps + 1e-6, MAX_OVERLAP * unforced_share).sum(axis=0)
        return np.asarray(cost + INFEASIBILITY_PENALTY * ((violation > 0) + violation))

    def _build_location_features(self, noise: NoiseModel) -> Floats:
        inputs, precisions = self.inputs, 1 / noise.idiosyncratic_variances
        # The estimator weights the controls to match the test arm's loadings. A direction in
        # which precise controls vary widely is cheap to match, so it is scaled down here.
        centered = noise.loadings - (noise.loadings @ precisions / precisions.sum())[:, None]
        spread = MATCHING_PRECISION_SHARE * (centered * precisions) @ centered.T
        loadings = np.linalg.solve(np.linalg.cholesky(np.eye(FACTOR_COUNT) + spread), centered)
        return np.column_stack(
            [
                inputs.target_counts,
                inputs.shares,
                noise.shares,
                noise.shares**2 * noise.idiosyncratic_variances * noise.test_multipliers,
                precisions,
                inputs.size_shares,
                (loadings * noise.shares).T,
                (loadings * precisions).T,
                inputs.segment_volumes,
                *(inputs.shares * (arm & ~inputs.is_forced_test) for arm in self.better_test_arms),
            ]
        )


def is_feasible(cost: Floats | float) -> Mask:
    """Whether a split of this cost meets every hard constraint."""
    return np.less(cost, INFEASIBILITY_PENALTY / 2)


def _compute_variances(totals: Floats) -> Floats:
    """(cells, ...): the modelled variance of each cell's relative error."""
    control, cells = totals[:, :1], totals[:, 1:]
    share, precision = cells[MODEL_SHARE].clip(EPSILON), control[PRECISION].clip(EPSILON)
    mismatch = cells[TEST_LOADINGS] / share
    mismatch -= control[CONTROL_LOADINGS] / precision
    idiosyncratic = cells[IDIOSYNCRATIC_VARIANCE].clip(0) / share**2 + (share <= EPSILON)
    return np.asarray(np.einsum("f...,f...", mismatch, mismatch) + idiosyncratic + 1 / precision)


def _compute_excess(value: Floats | float, limit: Floats | float) -> Floats:
    """Return how far `value` exceeds `limit`, beyond rounding error."""
    return np.maximum(np.subtract(value, limit) - 1e-12, 0)
