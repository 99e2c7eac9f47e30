"""Tests whether the customers form natural groups. A high CCC does not show that they do.

Either of two statistics is sufficient: dependence between features, measured against permuted
data, or a dip in density between two modes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoab_tasks.clustering import sweep_k
from geoab_tasks.clustering.arrays import Floats, count_distinct_rows
from geoab_tasks.segments.features.transformer import FeatureTransformer

MIN_PERMUTATION_GAIN = 0.04
MIN_DENSITY_DIP = 0.25
_SAMPLE_SIZE = 20_000
_PERMUTATION_COUNT = 3
_STRATUM_SIZE = 25  # customers with similar booking counts, among whom features are permuted
_MAX_BIN_COUNT = 30
_MIN_MODE_SHARE = 0.05  # of the customers, on each side of a dip


@dataclass(frozen=True)
class StructureTest:
    """The two test statistics, each net of a margin for sampling error."""

    permutation_gain: float  # the relative SSE reduction, compared with permuted features
    density_dips: tuple[float, ...]  # the relative dip towards each center, descending

    @property
    def has_structure(self) -> bool:
        return (
            self.permutation_gain >= MIN_PERMUTATION_GAIN or self.density_dips[0] >= MIN_DENSITY_DIP
        )

    @property
    def determines_k(self) -> bool:
        """A single dip separates one group, but does not indicate how to divide the rest."""
        return (
            self.permutation_gain >= MIN_PERMUTATION_GAIN or self.density_dips[1] >= MIN_DENSITY_DIP
        )


def measure_structure(
    counts: pd.DataFrame, transformer: FeatureTransformer, centers: Floats, rng: np.random.Generator
) -> StructureTest:
    """Test a sample of `counts` for the groups that `centers` (k, dimensions) propose."""
    sample = counts.iloc[rng.permutation(len(counts))[:_SAMPLE_SIZE]]
    points = transformer.transform(sample)
    # Without jitter, the gaps between discrete values would register as dips.
    jittered_points = transformer.transform(sample, jitter_rng=rng)
    dips = [
        round(_measure_density_dip(np.einsum("ij,j->i", jittered_points, direction)), 4)
        for direction in centers - points.mean(axis=0)
    ]
    gain = _measure_permutation_gain(
        points, transformer.coordinate_groups, sample["bookings"].to_numpy(), len(centers), rng
    )
    return StructureTest(round(gain, 4), tuple(sorted(dips, reverse=True)))


def _measure_permutation_gain(
    points: Floats,
    coordinate_groups: Sequence[str],
    booking_counts: Floats,
    k: int,
    rng: np.random.Generator,
) -> float:
    """Permute each feature group as a unit, within strata of the booking count.

    This preserves purely arithmetic dependence (shares sum to one, and few bookings give extreme
    shares), which a column-wise permutation would count as structure.
    """
    order = np.lexsort((rng.random(len(points)), booking_counts))
    sorted_points, strata = points[order], np.arange(len(points)) // _STRATUM_SIZE
    null_inertias = []
    for _ in range(_PERMUTATION_COUNT):
        permuted_points = sorted_points.copy()
        for group in sorted(set(coordinate_groups) - {"(frequency)"}):
            is_in_group = np.array(coordinate_groups) == group
            permutation = np.lexsort((rng.random(len(points)), strata))
            permuted_points[:, is_in_group] = sorted_points[:, is_in_group][permutation]
        null_inertias.append(_compute_inertia(permuted_points, k))
    if not all(null_inertias):
        return 0.0
    gain = 1 - _compute_inertia(sorted_points, k) / max(float(np.mean(null_inertias)), 1e-9)
    sampling_margin: float = 0.5 / len(points) ** 0.5
    return max(gain - sampling_margin, 0.0)


def _compute_inertia(points: Floats, k: int) -> float:
    distinct_count = count_distinct_rows(points, limit=k + 1)
    return sweep_k(points, [k])[0].inertia if distinct_count > k else 0.0


def _measure_density_dip(values: Floats) -> float:
    """Return the deepest dip between two histogram modes, relative to the lower mode."""
    bin_count = min(_MAX_BIN_COUNT, max(5, len(values) // 40))
    histogram = np.histogram(values, bin_count, tuple(np.quantile(values, [0.005, 0.995])))[0]
    left_modes = np.maximum.accumulate(histogram)
    right_modes = np.maximum.accumulate(histogram[::-1])[::-1]
    modes = np.minimum(left_modes, right_modes)
    cumulative_shares = histogram.cumsum() / histogram.sum()
    is_interior = np.minimum(cumulative_shares, 1 - cumulative_shares) >= _MIN_MODE_SHARE
    dips = (modes - histogram - 3 * np.sqrt(modes + histogram)) / np.maximum(modes, 1)
    return float(dips[is_interior].max(initial=0))
