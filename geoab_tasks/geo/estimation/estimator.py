"""The interface of every counterfactual estimator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from geoab_tasks.geo.data.arrays import Floats, Mask
from geoab_tasks.geo.data.timeline import Timeline
from geoab_tasks.geo.estimation.holdout import Holdout


@dataclass(frozen=True, eq=False)
class EvaluationWindow:
    """A real or placebo test: its arms, as masks of shape (locations,), and its timeline rows."""

    is_test: Mask
    is_control: Mask
    rows: range
    history_stop: int  # baselines are fitted on the rows before this one
    # For a placebo test: the rows that are hidden from a model of the whole history.
    holdout: Holdout | None = None
    is_included: Mask | None = None  # (days, locations): a placebo's copy of the real test's gaps

    @property
    def row_slice(self) -> slice:
        return slice(self.rows.start, self.rows.stop)

    def mask_counted_cells(self, timeline: Timeline) -> Mask:
        """(days, locations): the test arm's open cells and the control's typical ones."""
        is_counted = (timeline.is_open[self.row_slice] & self.is_test) | (
            timeline.is_typical[self.row_slice] & self.is_control
        )
        is_counted &= timeline.first_sale_rows < self.history_stop
        if self.is_included is not None:
            is_counted &= self.is_included
        is_counted[~is_counted[:, self.is_control].any(axis=1)] = False  # nothing to compare with
        return is_counted


@dataclass(frozen=True, eq=False)
class Prediction:
    """Daily totals over the test arm's counted cells, in units of the metric."""

    observed: Floats  # (days,)
    predicted: Floats  # (days,): without treatment
    weights: Floats  # (locations,), summing to one over the control

    @property
    def is_defined(self) -> bool:
        return bool(self.predicted.sum() > 0)

    @property
    def relative_lift(self) -> float:
        return float(self.observed.sum() / self.predicted.sum() - 1) if self.is_defined else 0.0

    def extend(self, observed: Floats) -> Self:
        """Add daily sales that have no control to compare with, at the same lift."""
        if self.relative_lift <= -1:
            return self
        predicted = self.predicted + observed / (1 + self.relative_lift)
        return replace(self, observed=self.observed + observed, predicted=predicted)


class Estimator(ABC):
    """Predicts the test arm's untreated sales in any window of one timeline."""

    # Whether users compare its figures with another tool's. Negligible corrections by screening
    # are then skipped, so that the figures agree.
    has_reference_implementation: ClassVar[bool] = False

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline

    @abstractmethod
    def predict(self, window: EvaluationWindow) -> Prediction:
        """Use nothing of the test arm in `window.rows`, except to report what was observed."""
