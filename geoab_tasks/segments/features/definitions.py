"""Defines the customer features, and computes their raw values from customer counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.segments.features.categories import OTHER_LEVEL, Category
from geoab_tasks.segments.serialization import with_stored_keys

FeatureKind = Literal["recency", "frequency", "monetary", "variety", "share"]

# Built-in categories. The parentheses avoid a collision with a user's column.
DAY_COLUMN, TIME_COLUMN = "(day)", "(time)"
_TIMES_OF_DAY = ("morning", "lunchtime", "afternoon", "evening")


@with_stored_keys
@dataclass(frozen=True)
class Feature:
    """One customer feature. Shares and variety are a sum of count columns per booking."""

    kind: FeatureKind
    column: str = ""  # the category of a share or variety
    level: str = ""
    count_columns: Annotated[tuple[str, ...], Field(alias="counts")] = ()
    # If true, the share of the bookings that are in none of `count_columns`.
    is_complement: Annotated[bool, Field(alias="is_rest")] = False

    @property
    def name(self) -> str:
        if self.is_temporal:
            return f"{self.level}_share"
        if self.kind == "share":
            return f"{self.column}={self.level}"
        return f"{self.column}_variety" if self.kind == "variety" else self.kind

    @property
    def is_temporal(self) -> bool:
        """Whether it is a share by day of the week or time of day."""
        return self.column in (DAY_COLUMN, TIME_COLUMN)

    def compute_values(self, counts: pd.DataFrame) -> Floats:
        """Return the raw value for each row of `counts`, which must be eligible customers."""
        bookings: Floats = counts["bookings"].to_numpy(float)
        if self.kind == "recency":
            return np.asarray(counts["recency"].to_numpy(float))
        if self.kind == "frequency":
            return bookings
        if self.kind == "monetary":
            return np.asarray(counts["revenue"].to_numpy() / bookings, float)
        # A level of another run's model has no column here if it was rare in this extraction.
        total = sum(counts[name].to_numpy() for name in self.count_columns if name in counts)
        return np.asarray((bookings - total if self.is_complement else total) / bookings)


def list_features(categories: Sequence[Category]) -> list[Feature]:
    """Return all features. Of two correlated features, screening keeps the earlier one."""
    features = [Feature("recency"), Feature("frequency"), Feature("monetary")]
    for category in categories:
        if category.levels:
            features += _list_shares(category.column, category.level_count_columns, OTHER_LEVEL)
    features += _list_shares(DAY_COLUMN, {"weekend": "weekend"}, "weekday")
    features += _list_shares(TIME_COLUMN, {time: time for time in _TIMES_OF_DAY}, "night")
    return features + [
        Feature("variety", category.column, count_columns=(category.distinct_count_column,))
        for category in categories
    ]


def compute_feature_table(counts: pd.DataFrame, features: Sequence[Feature]) -> pd.DataFrame:
    """Return the raw values, with one row per row of `counts` and one column per feature name."""
    columns = {feature.name: feature.compute_values(counts) for feature in features}
    return pd.DataFrame(columns, counts.index)


def _list_shares(
    column: str, count_columns: dict[str, str], complement_level: str
) -> list[Feature]:
    shares = [Feature("share", column, level, (name,)) for level, name in count_columns.items()]
    all_columns = tuple(count_columns.values())
    return [*shares, Feature("share", column, complement_level, all_columns, is_complement=True)]
