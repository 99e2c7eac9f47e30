"""The matrices that the steps of screening refine in turn."""

from dataclasses import dataclass, field

import numpy as np

from geoab_tasks.geo.data.arrays import Floats, Ints, Mask
from geoab_tasks.geo.data.screening.findings import Finding
from geoab_tasks.geo.data.screening.model import SpanScales
from geoab_tasks.geo.data.timeline import Timeline


@dataclass(eq=False)
class ScreeningState:
    """Matrices are (days, locations), over the history and the test window."""

    timeline: Timeline  # as it came in
    is_test: Mask
    is_control: Mask
    order_value: float  # the mean value of an order in units of the metric; 1 for orders
    values: Floats
    is_present: Mask
    is_open: Mask
    is_typical: Mask
    profile: Floats = field(init=False)  # each cell's weekday factor
    baseline: Floats = field(init=False)  # untreated level x profile
    demand: Floats = field(init=False)  # (days,); in the test window, the control's
    scales: SpanScales = field(init=False)
    findings: list[Finding] = field(default_factory=list)

    @property
    def observed(self) -> Floats:
        """The open cells' values; refunds cannot make one negative."""
        return np.asarray(self.values.clip(0) * self.is_open)

    @property
    def expected(self) -> Floats:
        return np.asarray(self.baseline * self.demand[:, None])

    @property
    def fixed_baseline(self) -> Floats:
        """The test window's levels, on every day."""
        return np.asarray(self.profile * self.baseline[-1] / self.profile[-1])

    def drop_days(self, rows: slice | Mask | Ints) -> None:
        self.is_present[rows] = self.is_open[rows] = self.is_typical[rows] = False
