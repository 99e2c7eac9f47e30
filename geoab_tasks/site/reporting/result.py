"""The result of a site run, from which its tables and its report are built."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from geoab_tasks.config.site import Objective
from geoab_tasks.site.bandit import sample_ratio
from geoab_tasks.site.bandit.findings import Findings
from geoab_tasks.site.bandit.holdout import HoldoutLift, measure_lift
from geoab_tasks.site.bandit.layout import SiteLayout
from geoab_tasks.site.bandit.optimizer import Optimizer
from geoab_tasks.site.storage.snapshot import VisitSnapshot
from geoab_tasks.site.storage.traffic_state import TOTAL_COLUMNS, TrafficState
from geoab_tasks.site.traffic.exclusions import summarize_exclusions


@dataclass(frozen=True)
class SiteResult:
    snapshot: VisitSnapshot
    optimizer: Optimizer
    days: pd.DataFrame  # the rows of geoab.site_days
    traffic: TrafficState
    sticky_days: int

    @property
    def layout(self) -> SiteLayout | None:
        return self.snapshot.layout

    @property
    def is_adapting(self) -> bool:
        return self.snapshot.is_adapting

    @cached_property
    def findings(self) -> Findings:
        return self.optimizer.findings()

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        """One row per episode of excluded traffic, oldest first."""
        rows = [
            (
                entry.start,
                entry.end,
                entry.reason,
                entry.describe(),
                entry.visits,
                entry.conversions,
            )
            for entry in summarize_exclusions(self.traffic.exclusions)
        ]
        columns = ["start", "end", "reason", "description", "visits", "conversions"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def lift(self) -> HoldoutLift | None:
        return self.measure_lift("conversions")

    @cached_property
    def revenue_lift(self) -> HoldoutLift | None:
        return self.measure_lift("revenue")

    @cached_property
    def lift_withheld_reason(self) -> str | None:
        if self._weeks.empty:
            return None
        week = self._weeks.iloc[-1]
        if week["z_score"] <= sample_ratio.MAX_HOLDOUT_Z_SCORE:
            return None
        return sample_ratio.describe_mismatch(week["observed"], week["expected"])

    def measure_lift(
        self, objective: Objective, until: dt.date | None = None
    ) -> HoldoutLift | None:
        """Return the lift over the days up to `until`, or None if it is withheld or too early."""
        if self.lift_withheld_reason:
            return None
        days = self._comparable_days
        if until is not None:
            days = days[days["date"] <= pd.Timestamp(until)]
        return measure_lift(days, visitors=self._buckets, objective=objective)

    @cached_property
    def _weeks(self) -> pd.DataFrame:
        return sample_ratio.compare_holdout_shares(self.days, self.sticky_days)

    @cached_property
    def _comparable_days(self) -> pd.DataFrame:
        return sample_ratio.drop_mismatched_days(self.days, self._weeks)

    @cached_property
    def _buckets(self) -> pd.DataFrame:
        buckets = pd.DataFrame(self.traffic.bucket_totals, columns=TOTAL_COLUMNS)
        # After an upgrade, a late conversion's visit may precede the visits in the buckets.
        for arm in "", "holdout_":
            buckets[f"{arm}visits"] = buckets[[f"{arm}visits", f"{arm}conversions"]].max(axis=1)
        return buckets
