"""A staggered roll-out: its waves, and an estimator that predicts each from its own start."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Ints, Mask, divide_or_zero
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.estimator import Estimator, EvaluationWindow, Prediction
from geoab_tasks.geo.estimation.holdout import Holdout

MAX_WAVES = 8  # each costs a screening and a backtest; beyond this, adjacent starts are merged


@dataclass(frozen=True, eq=False)
class Rollout:
    """The row of a window of `row_count` rows from which each test location is treated."""

    is_test: Mask  # (locations,)
    offsets: Ints  # (locations,): 0 outside the test arm; `row_count` or more if not yet started
    row_count: int

    @classmethod
    def from_starts(cls, timeline: Timeline, is_test: Mask, starts: Mapping[str, dt.date]) -> Self:
        """A location that is not in `starts` starts on the window's first row."""
        start = timeline.to_date(timeline.start_row)
        rows = np.array([timeline.to_row(starts.get(key, start)) for key in timeline.location_ids])
        return cls(is_test, (rows - timeline.start_row) * is_test, len(timeline.window_rows))

    @property
    def is_staggered(self) -> bool:
        return bool(self.offsets.any())

    @cached_property
    def has_started(self) -> Mask:
        """(locations,): the test locations that are treated on some row."""
        return self.is_test & (self.offsets < self.row_count)

    @property
    def first_offset(self) -> int:
        return int(self.offsets[self.is_test].min())

    @cached_property
    def is_pending(self) -> Mask:
        """(rows, locations): a test location's cells before its own start."""
        return np.arange(self.row_count)[:, None] < self.offsets

    @cached_property
    def waves(self) -> dict[int, Mask]:
        """Each wave's locations, by the offset of its earliest start, in ascending order."""
        keys, started_offsets = self.offsets, np.unique(self.offsets[self.has_started])
        if len(started_offsets) > MAX_WAVES:
            keys = (keys - started_offsets[0]) * MAX_WAVES // (np.ptp(started_offsets) + 1)
        masks = (self.has_started & (keys == key) for key in np.unique(keys[self.has_started]))
        return {int(self.offsets[is_member].min()): is_member for is_member in masks}

    def build_window(self, timeline: Timeline, is_control: Mask) -> EvaluationWindow:
        """Return the real test's window, in which a location counts from its own start."""
        is_included = ~self.is_pending if self.is_staggered else None
        rows = timeline.window_rows
        return EvaluationWindow(self.is_test, is_control, rows, rows.start, is_included=is_included)

    def transfer(self, is_test: Mask, row_count: int, volumes: Floats) -> Self:
        """Return the same schedule for the test arm and the length of a placebo test.

        In another arm, a location takes the start at its quantile of cumulative `volumes`, so
        that each wave keeps its share of the volume and its location sizes.
        """
        offsets = self.offsets * is_test
        if (is_test & ~self.is_test).any():
            by_volume = np.argsort(volumes, kind="stable")
            sources, targets = by_volume[self.is_test[by_volume]], by_volume[is_test[by_volume]]
            upper_bounds = np.cumsum(volumes[sources]) * volumes[targets].sum()
            midpoints = (np.cumsum(volumes[targets]) - volumes[targets] / 2) * volumes[
                sources
            ].sum()
            offsets[targets] = self.offsets[sources[np.searchsorted(upper_bounds[:-1], midpoints)]]
        offsets = offsets * row_count // self.row_count
        return replace(self, is_test=is_test, offsets=offsets, row_count=row_count)

    def split_window(self, window: EvaluationWindow) -> list[EvaluationWindow]:
        """Return each wave's part of `window`. The rows before a wave's start are its history."""
        is_included = ~self.is_pending & (
            True if window.is_included is None else window.is_included
        )
        return [
            replace(
                window,
                is_test=is_member,
                rows=window.rows[offset:],
                history_stop=window.rows[offset] if offset else window.history_stop,
                # One holdout, so that all waves share one noise model.
                holdout=window.holdout or Holdout(window.rows, window.rows),
                is_included=is_included[offset:],
            )
            for offset, is_member in self.waves.items()
        ]


class StaggeredEstimator(Estimator):
    """Sums the waves' predictions, so that a backtest includes the correlation of their errors."""

    def __init__(self, estimator: Estimator, rollout: Rollout) -> None:
        super().__init__(estimator.timeline)
        self._estimator, self._rollout = estimator, rollout
        self._volumes = self.timeline.weeks.sum(axis=(0, 1)).clip(0)

    def predict(self, window: EvaluationWindow) -> Prediction:
        row_count = len(window.rows)
        rollout = self._rollout.transfer(window.is_test, row_count, self._volumes)
        observed, predicted = np.zeros(row_count), np.zeros(row_count)
        weights = np.zeros(len(window.is_test))
        for wave_window in rollout.split_window(window):
            prediction = self._estimator.predict(wave_window)
            observed[-len(wave_window.rows) :] += prediction.observed
            predicted[-len(wave_window.rows) :] += prediction.predicted
            weights += prediction.weights * abs(prediction.predicted.sum())
        return Prediction(observed, predicted, divide_or_zero(weights, weights.sum(keepdims=True)))


def apply_rollout(estimator: Estimator, rollout: Rollout) -> Estimator:
    """Return `estimator` itself if all test locations start on the first row."""
    return StaggeredEstimator(estimator, rollout) if rollout.is_staggered else estimator
