"""The record of the visits that were excluded, by which their late conversions are too."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geoab_tasks.site.traffic.groups import VisitGroups
from geoab_tasks.site.traffic.monitor import AnomalyReason


@dataclass(frozen=True)
class Exclusion:
    """The visits in [start, end) that are in a group, and in `first_bucket` or a higher one."""

    start: dt.datetime
    end: dt.datetime
    reason: AnomalyReason
    group_key: int
    first_bucket: int
    features: str  # those that define the group; empty for all visits
    visits: int
    conversions: int
    usual_rate: float

    def match_visits(self, visits: pd.DataFrame, groups: VisitGroups) -> np.ndarray:
        """Return the mask of the excluded rows of `visits`, which has visited_at and bucket."""
        is_in_range = visits["visited_at"].between(self.start, self.end, inclusive="left")
        is_sampled = (is_in_range & (visits["bucket"] >= self.first_bucket)).to_numpy()
        return np.asarray(is_sampled & groups.match_key(self.group_key))

    def describe(self) -> str:
        return describe_anomaly(self.reason, self.features, self.usual_rate)


def describe_anomaly(reason: AnomalyReason, features: str, usual_rate: float) -> str:
    """Return a sentence that says why visits were excluded."""
    if reason == "volume":
        return "Traffic was over twice its usual peak, so only a random sample of it counts."
    subject = f"Visits with {features}" if features else "Visits"
    if reason == "burst" and not features:
        return f"Visits, or those of one value, converted far above the usual {usual_rate:.1%}."
    if reason == "burst":
        return f"{subject} converted far above the usual {usual_rate:.1%}, as bots do."
    if not usual_rate:
        return "No visit has converted yet. Is the conversion tag installed?"
    cause = "Either they are crawlers, or their" if features else "Probably the"
    return (
        f"{subject} hardly converted, where {usual_rate:.1%} is usual. "
        f"{cause} conversion tag is broken."
    )


def merge_exclusions(
    exclusions: Iterable[Exclusion], max_gap: dt.timedelta = dt.timedelta(0)
) -> list[Exclusion]:
    """Join the exclusions of the same visits that are at most `max_gap` apart. Sort by start."""
    merged: list[Exclusion] = []
    latest_indices: dict[tuple[str, int, int], int] = {}
    for exclusion in sorted(exclusions, key=lambda entry: entry.start):
        key = exclusion.reason, exclusion.group_key, exclusion.first_bucket
        index = latest_indices.get(key)
        if index is None or exclusion.start > merged[index].end + max_gap:
            latest_indices[key] = len(merged)
            merged.append(exclusion)
        else:
            merged[index] = replace(
                merged[index],
                end=max(merged[index].end, exclusion.end),
                visits=merged[index].visits + exclusion.visits,
                conversions=merged[index].conversions + exclusion.conversions,
            )
    return merged


def summarize_exclusions(exclusions: Iterable[Exclusion]) -> list[Exclusion]:
    """Merge exclusions into episodes for display. The result no longer identifies the visits."""
    unsampled = (replace(exclusion, first_bucket=0) for exclusion in exclusions)
    return merge_exclusions(unsampled, dt.timedelta(hours=6))
