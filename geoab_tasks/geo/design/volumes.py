"""The test arm's expected volume, and the spend that a lift in it costs."""

from dataclasses import dataclass

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.panel import Panel
from geoab_tasks.geo.data.periods import count_rows
from geoab_tasks.geo.data.split import Split

VOLUME_DAYS = 28  # at the end of the history; they give the expected volume of the test arm


@dataclass(frozen=True)
class IncrementalCost:
    """The spend per incremental unit of `metric`, which is assumed to share the test's lift."""

    metric: str
    amount: float

    def price_lift(self, lift: float, volume: float) -> float:
        """Return the spend for a `lift` of `volume`. Raise DataError if there is no volume."""
        if volume <= 0:
            raise DataError(
                f"The test group has no {self.metric} in the last {VOLUME_DAYS} days, so a lift "
                "has no cost. Use cost_per_incremental_unit with a metric that it has."
            )
        return lift * volume * self.amount


def build_incremental_cost(
    metric: str, cost_per_order: float | None, cost_per_unit: float | None
) -> IncrementalCost | None:
    """Raise DataError if both costs are set. `metric` is the test's."""
    if cost_per_order is not None and cost_per_unit is not None:
        raise DataError("Set cost_per_incremental_order or cost_per_incremental_unit, not both.")
    if cost_per_unit is not None:
        return IncrementalCost(metric, cost_per_unit)
    return None if cost_per_order is None else IncrementalCost("orders", cost_per_order)


def estimate_test_volume(history: Panel, split: Split) -> float:
    """Return the untreated total of all cells over the test, at the recent rate."""
    row_count = count_rows(VOLUME_DAYS, history.period_days)
    row_volume = history.sum_locations(split.test_locations).iloc[-row_count:].mean()
    return float(row_volume * split.duration_days / history.period_days)
