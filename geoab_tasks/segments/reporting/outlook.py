"""Sums the value forecast by segment and tier, and selects the customers to act on."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from geoab_tasks.formatting import format_estimate, format_number, round_estimate
from geoab_tasks.segments.reporting.holdout import HoldoutSummary
from geoab_tasks.segments.value.model import VALUE_TIERS
from geoab_tasks.segments.value.stages import sum_customer_values

NO_SEGMENT = "none"  # in place of an id, for customers who have a value but no segment
_SUM_COLUMNS = [
    "customers",
    "expected_buyers",
    "expected_bookings",
    "expected_revenue",
    "customers_at_risk",
    "revenue_at_risk",
]
_PROTECTED_TIERS = VALUE_TIERS[:2]
_MAX_ACTION_COUNT = 3


def build_cells(
    segment_values: pd.DataFrame, customer_values: Iterable[pd.DataFrame]
) -> pd.DataFrame:
    """Return `segment_values` with the id as text in `segment`, and rows for NO_SEGMENT.

    Those rows are what the parts of `customer_values` hold beyond the segments' sums.
    """
    tier_sums = sum_customer_values(customer_values, ["value_tier"])[_SUM_COLUMNS]
    segment_sums = segment_values.groupby("value_tier")[_SUM_COLUMNS].sum()
    remainder = tier_sums.sub(segment_sums, fill_value=0).clip(lower=0).query("customers > 0")
    cells = [
        segment_values.assign(segment=segment_values["segment_id"].astype(str)),
        remainder.reset_index().assign(segment=NO_SEGMENT),
    ]
    return pd.concat(cells, ignore_index=True)[["segment", "value_tier", *_SUM_COLUMNS]]


@dataclass(frozen=True, eq=False)
class ValueOutlook:
    """A run's forecast. In its tables, `expected` is revenue, or bookings without amounts."""

    market: str
    start: dt.date
    horizon_days: int
    has_amounts: bool
    currency: str  # empty without amounts
    segment_names: pd.Series  # by id, as text
    cells: pd.DataFrame  # from `build_cells`
    holdout: HoldoutSummary

    @property
    def end(self) -> dt.date:
        return self.start + dt.timedelta(days=self.horizon_days - 1)

    @property
    def measure(self) -> str:
        return "revenue" if self.has_amounts else "bookings"

    @cached_property
    def segments(self) -> pd.DataFrame:
        """The sums by segment, highest expected value first and NO_SEGMENT last."""
        sums = self._add_expected(self.cells.groupby("segment")[_SUM_COLUMNS].sum())
        return sums.sort_index(key=lambda ids: ids == NO_SEGMENT, kind="stable")

    @cached_property
    def totals(self) -> pd.Series:
        return self.segments.sum()

    @cached_property
    def tier_cells(self) -> pd.DataFrame:
        """The sums by segment and tier, highest expected value first."""
        return self._add_expected(self.cells)

    @property
    def tiers(self) -> pd.DataFrame:
        """The sums of each tier that has customers, highest tier first."""
        sums = self.tier_cells.groupby("value_tier")[["customers", "expected"]].sum()
        return sums.reindex(VALUE_TIERS).dropna()

    @property
    def protected_cells(self) -> pd.DataFrame:
        """The most valuable cells of the upper tiers, or none if the tiers are unreliable."""
        cells = self.tier_cells[self.tier_cells["value_tier"].isin(_PROTECTED_TIERS)]
        return cells.head(_MAX_ACTION_COUNT if self.holdout.is_informative else 0)

    @property
    def lapsing_segments(self) -> pd.DataFrame:
        """The segments with the most revenue at risk, or else the most customers at risk."""
        segments = self.segments[self.segments["customers_at_risk"] > 0]
        return segments.nlargest(_MAX_ACTION_COUNT - 1, ["revenue_at_risk", "customers_at_risk"])

    def describe_value(self, value: float) -> str:
        estimate = format_estimate(value, self.currency)
        if self.currency:
            return estimate
        return f"{estimate} of revenue" if self.has_amounts else f"{estimate} bookings"

    @staticmethod
    def format_buyers(expected_buyers: float, customer_count: int) -> str:
        """Format an estimate, which rounding must not raise above `customer_count`."""
        if round_estimate(expected_buyers) > customer_count:
            return format_number(expected_buyers)
        return format_estimate(expected_buyers)

    def format_command(self, segment: str, tier: str) -> str:
        """Return the command that exports one cell."""
        return self._format_export(f"--segment {segment} --tier {tier}")

    def format_win_back_command(self, segment: str | None = None) -> str:
        """Return the command that exports the customers at risk in `segment`, or all of them."""
        ids = [segment] if segment else []
        at_risk_ids = self.segments.index[self.segments["customers_at_risk"] > 0]
        if not segment and NO_SEGMENT in at_risk_ids:  # the export omits them by default
            ids = list(at_risk_ids)
        return self._format_export(*(f"--segment {value}" for value in ids), "--at-risk")

    def _format_export(self, *options: str) -> str:
        return " ".join(["geoab export segments --market", self.market, *options])

    def _add_expected(self, sums: pd.DataFrame) -> pd.DataFrame:
        sums = sums.assign(expected=sums[f"expected_{self.measure}"])
        return sums.sort_values("expected", ascending=False, kind="stable")
