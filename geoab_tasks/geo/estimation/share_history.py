"""The history of each location's market share, as weighted samples for the noise model."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Mask, divide_or_zero
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.counting import estimate_order_value

COVARIANCE_HALF_LIFE_WEEKS = 26
SHARE_HALF_LIFE_WEEKS = 13  # also of the weekday seasonality


@dataclass(frozen=True, eq=False)
class ShareHistory:
    """Samples are (samples, locations), scaled so that a column's squares sum to a variance."""

    timeline: Timeline
    totals: Floats  # (weeks, rows_per_week): of the market
    is_held_out: Mask  # (weeks,)
    is_training: Mask  # (weeks,): has sales, and is not held out
    week_weights: Floats  # (weeks,)
    shares: Floats  # (locations,)
    weekday_seasonality: Floats  # (rows_per_week, locations)
    levels: Floats  # (weeks, locations): sales over those expected from the weekday shares
    raw_levels: Floats  # the same, with the incidents that screening replaced

    def compute_changes(self, values: Floats, lags: Iterable[int]) -> Floats:
        """Samples of the change in `values`, (weeks, locations), over each of `lags` weeks."""
        held_out_counts, week_weights = np.cumsum(self.is_held_out), self.week_weights
        changes, weights = [], []
        for lag in lags:
            # A change across the held-out weeks would leak what happened in them.
            is_same_side = held_out_counts[lag:] == held_out_counts[:-lag]
            pair_weights = np.sqrt(week_weights[lag:] * week_weights[:-lag]) * is_same_side
            is_used = pair_weights > 0
            changes.append((values[lag:] - values[:-lag])[is_used])
            weights.append(pair_weights[is_used])
        scales = np.sqrt(_normalize(np.concatenate(weights)))
        return np.asarray(np.concatenate(changes) * scales[:, None])

    def compute_residuals(self) -> Floats:
        """Samples of the days' residuals from their week's level; none for weekly rows."""
        if self.timeline.rows_per_week == 1:
            return np.zeros((0, len(self.shares)))
        weeks = np.argsort(-self.week_weights, kind="stable")[:COVARIANCE_HALF_LIFE_WEEKS]
        expected = self.totals[weeks, :, None] * self.weekday_seasonality * self.shares
        residuals = self.timeline.weeks[weeks] - expected * self.levels[weeks, None]
        residuals *= np.sqrt(_normalize(self.week_weights[weeks]))[:, None, None]
        relative = divide_or_zero(residuals, expected.sum(axis=1, keepdims=True))
        return relative.reshape(-1, len(self.shares))

    def compute_last_year_change(self, target_rows: range) -> Floats:
        """One sample: the level change into the target weeks a year earlier; none if unknown."""
        step, levels, is_training = self.timeline.rows_per_week, self.levels, self.is_training
        offsets = np.arange(len(levels)) - (target_rows.start // step - 52)
        is_during = is_training & (offsets >= 0) & (step * offsets < len(target_rows))
        is_before = is_training & (offsets < 0) & (offsets >= -3)
        if not is_before.any():  # with just a year of history, use the same weeks of this year
            is_before = is_training & (offsets < 52) & (offsets >= 49)
        if not (is_during.any() and is_before.any()):
            return levels[:0]
        return np.asarray(levels[is_during].mean(axis=0) - levels[is_before].mean(axis=0))[None]

    def compute_counting_variances(self) -> Floats:
        """(locations,): the Poisson variance of a week's level, from the number of its orders."""
        market_variance = divide_or_zero(_normalize(self.week_weights), self.totals.sum(axis=1))
        return divide_or_zero(
            estimate_order_value(self.timeline) * market_variance.sum(), self.shares
        )


def weight_history(timeline: Timeline, target_rows: range, held_out_rows: range) -> ShareHistory:
    """Weight the weeks outside `held_out_rows` by their distance from `target_rows`."""
    step = timeline.rows_per_week
    first_rows = np.arange(0, timeline.start_row, step)
    totals = timeline.market_totals[: timeline.start_row].reshape(-1, step)
    is_held_out = (first_rows + step > held_out_rows.start) & (first_rows < held_out_rows.stop)
    is_training = ~is_held_out & (totals.sum(axis=1) > 0)
    gap_rows = np.maximum(target_rows.start - step - first_rows, first_rows - target_rows.stop)
    gap_weeks = gap_rows.clip(0) / step

    share_weights = _normalize(is_training * 0.5 ** (gap_weeks / SHARE_HALF_LIFE_WEEKS))
    by_weekday = np.tensordot(share_weights, timeline.weeks, axes=1).clip(0)
    shares = divide_or_zero(by_weekday.sum(axis=0), (share_weights @ totals).sum())
    seasonality = divide_or_zero(by_weekday, np.outer(share_weights @ totals, shares)).clip(0.01)
    expected = totals @ (seasonality * shares)
    week_weights = (
        is_training * 0.5 ** (gap_weeks / COVARIANCE_HALF_LIFE_WEEKS) * (totals > 0).mean(axis=1)
    )
    return ShareHistory(
        timeline,
        totals,
        is_held_out,
        is_training,
        week_weights,
        shares,
        seasonality,
        divide_or_zero(timeline.weekly_totals, expected),
        divide_or_zero(timeline.raw_weekly_totals, expected),
    )


def _normalize(weights: Floats) -> Floats:
    return divide_or_zero(weights, weights.sum())
