"""Selects the levels of each categorical column that become features."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from geoab_tasks.config.segments import FeatureRules
from geoab_tasks.formatting import format_count

MAX_LEVELS = 12
OTHER_LEVEL = "(other)"


@dataclass(frozen=True)
class Category:
    """A categorical column and its counted levels. Other levels and blanks are pooled."""

    column: str
    levels: tuple[str, ...]
    treatment: str  # how the levels were selected, for the report

    @property
    def level_count_columns(self) -> dict[str, str]:
        """By level, the column of the customer counts that holds its booking count."""
        return {level: f"{self.column}={level}" for level in self.levels}

    @property
    def distinct_count_column(self) -> str:
        """The column of the customer counts that holds the number of distinct levels."""
        return f"{self.column}:distinct"

    def with_levels(self, extra_levels: tuple[str, ...]) -> Self:
        """Return a copy that also counts `extra_levels`."""
        return replace(self, levels=tuple(dict.fromkeys(self.levels + extra_levels)))


def select_levels(column: str, level_counts: pd.DataFrame, rules: FeatureRules) -> Category:
    """Select the common levels of `column`. `level_counts` is the result of booking_levels.sql."""
    if level_counts.empty:
        return Category(column, (), "blank throughout")
    distinct_count = int(level_counts["distinct_count"].iloc[0])
    level_counts = level_counts.sort_values(["bookings", "level"], ascending=[False, True])
    shares = level_counts["bookings"] / level_counts["total_bookings"]
    shares = shares.set_axis(level_counts["level"]).drop(OTHER_LEVEL, errors="ignore")
    common_shares = shares[shares >= rules.rare_share].head(MAX_LEVELS)
    if common_shares.empty:
        treatment = f"{distinct_count:,} levels, all rare: only variety is measured"
        return Category(column, (), treatment)
    top_level, top_share = common_shares.index[0], common_shares.iloc[0]
    if distinct_count > 1 and top_share >= rules.dominant_share:
        treatment = f"binned into {top_level} ({top_share:.0%}) and the rest"
        return Category(column, (top_level,), treatment)
    treatment = format_count(len(common_shares), "level")
    if pooled_count := distinct_count - len(common_shares):
        treatment += f", and {pooled_count:,} rarer pooled"
    return Category(column, tuple(common_shares.index), treatment)
