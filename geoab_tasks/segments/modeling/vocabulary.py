"""The words of segment names, and the conditions on the members' medians that make each true."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from geoab_tasks.segments.features.categories import OTHER_LEVEL
from geoab_tasks.segments.features.definitions import Feature

_MAX_ACTIVE_DAYS = 90
_MIN_COOLING_DAYS = 14
_MIN_ALWAYS_LAPSED_DAYS = 180  # even in a market where most customers have been silent for longer
_MAX_ACTIVE_INTERVALS = 2
_MIN_FREQUENT_BOOKINGS = 5
_MIN_OCCASIONAL_INTERVAL_DAYS = 14
_MIN_VARIED_LEVELS = 3
# The ratios between a segment's median and the market's that count as a clear difference.
_MIN_RATIO, _MIN_SPEND_RATIO = 1.5, 1.3
_MAX_LEVEL_LENGTH = 30
# Levels that are meaningless without their column's name.
_AMBIGUOUS_LEVEL = re.compile(r"(?i).{0,2}|[\W\d].*|yes|true|false|none|other|low|medium|high")


@dataclass(frozen=True)
class Medians:
    """The median behavior of a set of customers."""

    recency: float
    frequency: float
    monetary: float
    # Days between bookings, among customers who booked on several days. NaN if there are none.
    interval: float

    @classmethod
    def from_counts(cls, counts: pd.DataFrame) -> Self:
        intervals = (counts["tenure"] - counts["recency"]) / (counts["bookings"] - 1).clip(lower=1)
        return cls(
            counts["recency"].median(),
            counts["bookings"].median(),
            pd.Series(Feature("monetary").compute_values(counts)).median(),
            intervals[intervals > 0].median(),
        )


def list_recency_words(segment: Medians, market: Medians) -> list[str]:
    """Return the true word, if any. Silence is measured in days and in usual intervals."""
    interval = segment.interval if segment.frequency >= 2 else market.interval
    # Both are false if the interval is unknown.
    is_overdue = segment.recency > _MAX_ACTIVE_INTERVALS * interval
    is_on_schedule = segment.recency <= _MAX_ACTIVE_INTERVALS * interval
    if segment.recency > _MAX_ACTIVE_DAYS:
        is_long = segment.recency > min(market.recency, _MIN_ALWAYS_LAPSED_DAYS)
        return ["lapsed"] if is_long and not is_on_schedule else []
    if is_overdue:
        is_long = segment.recency >= max(_MIN_RATIO * market.recency, _MIN_COOLING_DAYS)
        return ["cooling"] if is_long else []
    if _MIN_RATIO * segment.recency < market.recency:
        return ["active" if segment.frequency >= 2 else "recent"]
    return []


def list_frequency_words(segment: Medians, market: Medians) -> list[str]:
    """Return the true words, the preferred one first."""
    if segment.frequency < 2:
        return ["one-time"] if segment.frequency == 1 else []
    if segment.frequency >= max(_MIN_RATIO * market.frequency, _MIN_FREQUENT_BOOKINGS):
        return ["frequent", "repeat"]
    is_below_market = _MIN_RATIO * segment.frequency <= market.frequency
    is_sparse = (
        segment.frequency < _MIN_FREQUENT_BOOKINGS
        or segment.interval >= _MIN_OCCASIONAL_INTERVAL_DAYS
    )
    return ["occasional", "repeat"] if is_below_market and is_sparse else ["repeat"]


def list_spend_words(segment: Medians, market: Medians) -> list[str]:
    """Return the true nouns, the preferred one first. A median of zero means missing amounts."""
    if not (segment.monetary > 0 and market.monetary > 0):
        return ["customers"]
    if segment.monetary >= _MIN_SPEND_RATIO * market.monetary:
        return ["big spenders", "customers"]
    if _MIN_SPEND_RATIO * segment.monetary <= market.monetary:
        return ["small spenders", "customers"]
    return ["customers", "mid-range spenders"]


def find_category_phrases(
    members: pd.DataFrame, market_means: pd.Series, features: Sequence[Feature]
) -> dict[Feature, str]:
    """Return the phrase of each share and variety that is true of the typical one of `members`.

    `members` has customer counts. `market_means` is indexed by feature name.
    """
    shares = [feature for feature in features if feature.kind == "share"]
    phrase_counts = Counter(map(describe_level, shares))
    phrases = {}
    for share in shares:
        if pd.Series(share.compute_values(members)).median() > max(0.5, market_means[share.name]):
            is_ambiguous = phrase_counts[describe_level(share)] > 1
            phrases[share] = describe_level(share, with_column=is_ambiguous)
    for variety in (feature for feature in features if feature.kind == "variety"):
        level_counts, column = members[variety.count_columns[0]], variety.column.replace("_", " ")
        if ((level_counts == 1) & (members["bookings"] > 1)).mean() > 0.5:
            phrases[variety] = f"loyal to one {column}"
        elif level_counts.median() >= _MIN_VARIED_LEVELS:
            phrases[variety] = f"varied {column}"
    return phrases


def describe_level(share: Feature, *, with_column: bool = False) -> str:
    """Return a phrase for a share's level, such as "evenings", "not Thai" or "discount 50%"."""
    if share.is_temporal:
        return share.level if share.level == "lunchtime" else f"{share.level}s"
    column = share.column.replace("_", " ")
    if share.level == OTHER_LEVEL and len(share.count_columns) > 1:
        return f"other {column}"
    if share.is_complement:
        level = share.count_columns[0].removeprefix(f"{share.column}=")
        phrase = f"not {_truncate_level(level)}"
    else:
        level = share.level
        phrase = _truncate_level(level)
    if with_column:
        return f"{column}: {phrase}"
    return f"{column} {phrase}" if _AMBIGUOUS_LEVEL.fullmatch(level) else phrase


def _truncate_level(level: str) -> str:
    lines = textwrap.wrap(level, _MAX_LEVEL_LENGTH) or [level]
    return lines[0] + "…" * (len(lines) > 1)
