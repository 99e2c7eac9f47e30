"""Finds spans of days on which a series leaves its level, beyond its own noise."""

from dataclasses import dataclass

import numpy as np

from geoab_tasks.geo.data.arrays import (
    Floats,
    Ints,
    Mask,
    compute_quantile,
    divide_or_zero,
    sum_spans,
)
from geoab_tasks.geo.data.screening.abruptness import EDGE_DAYS, is_abrupt
from geoab_tasks.geo.data.screening.model import (
    SpanScales,
    compute_deviance_residuals,
    compute_log_ratio,
)

MIN_Z_SCORE = 5.0
MIN_SUPPORTING_Z_SCORE = 2.5  # for a second comparison, or a second location on the same days
MIN_LOG_RATIO = 0.15  # a smaller departure is drift, however precise the series
MIN_SERIES_FOR_SPREAD = 8
MAX_STEP_DAYS = 28
MIN_OUTSIDE_DAYS = 3  # a change that leaves fewer days of the window untouched is the effect
MAX_LENGTH_COUNT = 45


def compute_spread(z_scores: Floats, has_data: Mask) -> Floats:
    """Each row's robust standard deviation across series; 1 where there are too few."""
    spread = compute_quantile(np.abs(z_scores), has_data, 0.5, axis=1) / 0.6745
    return np.where(has_data.sum(axis=1) >= MIN_SERIES_FOR_SPREAD, spread, 1)


def score_series(
    observed: Floats, expected: Floats, scale: Floats, min_log_ratio: float = MIN_LOG_RATIO
) -> Floats:
    """z-scores of (spans, series) sums, deflated for a span in which most series are off.

    A score is 0 where the sums differ by under `min_log_ratio`.
    """
    z_scores = compute_deviance_residuals(observed, expected) / scale
    has_data = expected > 0
    spread = compute_spread(z_scores, has_data).clip(1)
    bound = np.exp(min_log_ratio)
    is_large = (observed > bound * expected) | (bound * observed < expected)
    return np.asarray(z_scores / spread[:, None] * (is_large & has_data))


def find_atypical_cells(
    observed: Floats, expected: Floats, scales: SpanScales, min_log_ratio: float = MIN_LOG_RATIO
) -> Mask:
    """For untreated series: the cells of every span that is far from `expected`."""
    is_atypical = np.zeros(observed.shape, dtype=bool)
    for length in scales.lengths:
        if length > len(observed):
            break
        observed_sums = sum_spans(observed * ~is_atypical, length)
        expected_sums = sum_spans(expected * ~is_atypical, length)
        z_scores = score_series(
            observed_sums, expected_sums, scales.get_scale(length), min_log_ratio
        )
        rows, columns = np.nonzero(np.abs(z_scores) >= MIN_Z_SCORE)
        cells = rows + np.arange(length)[:, None], np.tile(columns, (length, 1))
        residuals = compute_deviance_residuals(observed[cells], expected[cells])
        is_contributing = residuals * z_scores[rows, columns] > 0
        is_atypical[cells[0][is_contributing], cells[1][is_contributing]] = True
    return is_atypical


@dataclass(frozen=True, eq=False)
class FinalSpans:
    """For each series, the last days of history that differ most from the four weeks before."""

    lengths: Ints  # 0 where no span differs significantly
    levels: Floats  # observed / exposure in the span
    earlier_levels: Floats

    def is_lasting(self, later_levels: Floats) -> Mask:
        """Whether a span was found, and `later_levels` are nearer to it than to the days before."""
        to_span = np.abs(compute_log_ratio(later_levels, self.levels))
        to_earlier = np.abs(compute_log_ratio(later_levels, self.earlier_levels))
        return np.asarray((self.lengths > 0) & (to_span < to_earlier))


def find_final_spans(
    observed: Floats, exposure: Floats, scales: SpanScales, min_log_ratio: float = MIN_LOG_RATIO
) -> FinalSpans:
    """Only later days can tell whether such a span is an incident or a new level."""
    max_rows = scales.to_row_count(MAX_STEP_DAYS)
    lengths = np.arange(1, min(max_rows, len(observed) // 2) + 1)
    earlier_stops = np.minimum(lengths + max_rows, len(observed))
    observed_sums, exposure_sums = (
        np.cumsum(values[: -2 * max_rows - 1 : -1], axis=0) for values in (observed, exposure)
    )
    earlier_levels = divide_or_zero(
        observed_sums[earlier_stops - 1] - observed_sums[lengths - 1],
        exposure_sums[earlier_stops - 1] - exposure_sums[lengths - 1],
    )
    observed_sums, exposure_sums = observed_sums[lengths - 1], exposure_sums[lengths - 1]
    # Spans are ranked on one scale, so that the best one begins where the level changed.
    expected_sums, weights = earlier_levels * exposure_sums, 1 + lengths[:, None] / max_rows
    residuals = compute_deviance_residuals(observed_sums, expected_sums) / np.sqrt(weights)
    best = np.abs(residuals).argmax(axis=0), np.arange(observed.shape[1])
    span_scales = np.array([scales.get_scale(int(length)) for length in lengths]) * np.sqrt(weights)
    z_scores = score_series(observed_sums, expected_sums, span_scales, min_log_ratio)[best]
    is_found = np.abs(z_scores) >= MIN_Z_SCORE - 1  # the test window then adds its evidence
    levels = divide_or_zero(observed_sums, exposure_sums)[best]
    return FinalSpans(lengths[best[0]] * is_found, levels, earlier_levels[best])


@dataclass(frozen=True, eq=False)
class Excursion:
    """Treated series that left their level within the test window on the same rows."""

    rows: range
    columns: Ints
    excess: float  # observed less expected, in units of the metric
    log_ratio: float


def find_excursions(
    observed: Floats,
    expected: Floats,
    scales: SpanScales,
    *,
    control_expected: Floats | None = None,
    min_z_score: float = MIN_Z_SCORE,
    min_log_ratio: float = MIN_LOG_RATIO,
    max_count: int = 8,
) -> list[Excursion]:
    """For treated series: abrupt spans that no lasting effect explains.

    A span must differ from the rest of the window, and be the further of the two from `expected`.
    If `expected` follows other treated series, most of the change must also be the series' own,
    as `control_expected` shows. Cells that do not count are 0 in every input.
    """
    inputs = observed, expected, expected if control_expected is None else control_expected
    scan = _SpanScan(np.array(inputs), scales, min_log_ratio)
    max_length = max(len(observed) // 2, len(observed) - scales.to_row_count(MIN_OUTSIDE_DAYS))
    step = 1 + max_length // MAX_LENGTH_COUNT
    scores = {n: scan.score_spans(n) for n in range(1, max_length + 1) if n <= 14 or n % step == 0}
    excursions: list[Excursion] = []
    for _ in range(max_count):
        if not (excursion := _select_strongest(scores, scales, min_z_score)):
            break
        changed = scan.select(excursion.columns)
        if not is_abrupt(changed.values[0], changed.values[1], excursion.rows, changed.scales):
            # A gradual change may still hold an incident of another length.
            for length, (z_scores, _, _) in scores.items():
                z_scores[:, excursion.columns] *= not 0.5 <= length / len(excursion.rows) <= 2
            continue
        excursions.append(excursion)
        scan.values[:, excursion.rows.start : excursion.rows.stop, excursion.columns] = 0
        changed = scan.select(excursion.columns)
        for length, span_scores in scores.items():
            span_scores[:, :, excursion.columns] = changed.score_spans(length)
    return excursions


def _select_strongest(
    scores: dict[int, Floats], scales: SpanScales, min_z_score: float
) -> Excursion | None:
    """The span with most evidence over all its series, of which one must reach `min_z_score`."""
    best_evidence, excursion = 0.0, None
    for length, (z_scores, observed, expected) in scores.items():
        if not (np.abs(z_scores) >= min_z_score).any():
            continue
        # On one scale for all lengths, so that the best span holds the whole change.
        squares = (z_scores * scales.get_scale(length) / scales.get_scale(1)) ** 2
        for aligned in z_scores, -z_scores:
            evidence = (squares * (aligned > 0)).sum(axis=1) * (aligned >= min_z_score).any(axis=1)
            if evidence[row := int(evidence.argmax())] > best_evidence:
                best_evidence, columns = evidence[row], np.flatnonzero(aligned[row] > 0)
                totals = observed[row, columns].sum(), expected[row, columns].sum()
                rows, log_ratio = range(row, row + length), float(compute_log_ratio(*totals))
                excursion = Excursion(rows, columns, float(totals[0] - totals[1]), log_ratio)
    return excursion


@dataclass(frozen=True, eq=False)
class _SpanScan:
    values: Floats  # (3, days, series): observed, expected, and expected from the control
    scales: SpanScales
    min_log_ratio: float

    def select(self, columns: Ints) -> "_SpanScan":
        return _SpanScan(
            self.values[:, :, columns], self.scales.select(columns), self.min_log_ratio
        )

    def score_spans(self, length: int) -> Floats:
        """(3, first rows, series): z-scores, 0 for no excursion; observed and expected sums."""
        observed, baseline, control = sums = np.array([sum_spans(v, length) for v in self.values])
        outside = self.values.sum(axis=1, keepdims=True) - sums
        levels, control_levels = (
            np.where(outside[i] > 1e-9 * sums[i], divide_or_zero(outside[0], outside[i]), 1)
            for i in (1, 2)
        )
        expected, scale = baseline * levels, self.scales.get_scale(length)
        contrast_scale = scale * np.sqrt(levels.clip(1) / (1 - length / self.values.shape[1]))
        z_scores = compute_deviance_residuals(observed, expected) / contrast_scale
        sizes, signs = np.abs(compute_log_ratio(observed, expected)), np.sign(z_scores)
        is_found = (sizes >= self.min_log_ratio) & (baseline > 0)
        is_found &= np.abs(z_scores) >= MIN_SUPPORTING_Z_SCORE
        if not is_found.any():
            return np.array([np.zeros(observed.shape), observed, expected])
        baseline_z_scores = signs * compute_deviance_residuals(observed, baseline) / scale
        is_found &= baseline_z_scores >= MIN_SUPPORTING_Z_SCORE
        # Lost data is commoner than duplicated data, so in doubt the lower side is the excursion.
        is_found &= signs * compute_log_ratio(observed, baseline) > sizes * (1 / 2 + signs / 6)
        total_sizes = signs * compute_log_ratio(observed, control * control_levels)
        is_found &= (sizes > total_sizes * 2 / 3) & (sizes < total_sizes * 2)

        # A ramp is far from its mean, but near the days beside it.
        if len(columns := np.flatnonzero(is_found.any(axis=0))):
            max_edge_jumps = self.select(columns).compute_edge_jumps(length, signs[:, columns])
            is_found[:, columns] &= max_edge_jumps >= sizes[:, columns] / 3
        return np.array([z_scores * is_found, observed, expected])

    def compute_edge_jumps(self, length: int, signs: Floats) -> Floats:
        """The larger log change, in the direction `signs`, at a span's two ends; NaN if unknown."""
        edge_rows = self.scales.to_row_count(EDGE_DAYS)
        observed, expected, _ = np.pad(self.values, ((0, 0), (edge_rows, edge_rows), (0, 0)))

        def compute_levels(row_count: int, offset: int) -> Floats:
            rows = np.s_[edge_rows + offset : edge_rows + offset + len(signs)]
            expected_sums = sum_spans(expected, row_count)[rows]
            levels = compute_log_ratio(sum_spans(observed, row_count)[rows], expected_sums)
            return np.where(expected_sums > 1e-9, levels, np.nan)

        inner_rows = min(length, edge_rows)
        first, last = (
            signs * (compute_levels(inner_rows, inner) - compute_levels(edge_rows, outer))
            for inner, outer in ((0, -edge_rows), (length - inner_rows, length))
        )
        return np.asarray(np.fmax(first, last))
