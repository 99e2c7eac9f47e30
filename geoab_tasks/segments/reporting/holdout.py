"""Describes the value forecast's held-out validation."""

import datetime as dt
from dataclasses import dataclass
from typing import Self

import pandas as pd

from geoab_tasks.formatting import format_count, format_percent
from geoab_tasks.segments.value.coverage import Coverage
from geoab_tasks.segments.value.diagnostics import (
    describe_method,
    is_informative,
    is_total_reliable,
)


@dataclass(frozen=True, eq=False)
class HoldoutSummary:
    scores: pd.DataFrame  # geoab.customer_value_scores with `name` and `label`, published first
    deciles: pd.DataFrame  # geoab.customer_value_deciles
    start: dt.date
    end: dt.date  # inclusive

    @classmethod
    def from_tables(
        cls, scores: pd.DataFrame, deciles: pd.DataFrame, as_of: dt.date, coverage: Coverage
    ) -> Self:
        names = scores["method"].map(lambda method: describe_method(method, coverage))
        labels = [name[0].upper() + name[1:] for name in names.str.removeprefix("the ")]
        scores = scores.assign(name=names, label=labels)
        stop = as_of - dt.timedelta(days=coverage.gap_days)
        return cls(
            scores.sort_values("is_published", ascending=False, kind="stable", ignore_index=True),
            deciles,
            stop - dt.timedelta(days=int(scores["holdout_days"].iloc[0])),
            stop - dt.timedelta(days=1),
        )

    @property
    def published(self) -> pd.Series:
        return self.scores.iloc[0]

    @property
    def is_scored(self) -> bool:
        """False if no earlier customer spent in the period."""
        return bool(pd.notna(self.published["total_error"]))

    @property
    def is_total_reliable(self) -> bool:
        return is_total_reliable(self.scores)

    @property
    def is_informative(self) -> bool:
        return is_informative(self.scores)

    def describe_total_error(self) -> str:
        period = f"the last {format_count(self.published['holdout_days'], 'day')}"
        if not self.is_scored:
            return f"The forecast could not be tested on {period}."
        error = self.published["total_error"]
        if round(error, 2) == 0:
            return f"Tested on {period}, the forecast total was within 1%."
        miss = f"{format_percent(abs(error), 0)} too {'high' if error > 0 else 'low'}"
        return f"Tested on {period}, the forecast total was {miss}."

    def describe_selection(self) -> str:
        """Say which method was published and why, and name any that ranked customers better."""
        published = self.published
        if pd.isna(published["deviance"]):
            return f"Published: {published['name']}, by default, since no method has a deviance."
        text = f"Published: {published['name']}, for the lowest deviance."
        leader = self.scores.loc[self.scores["capture"].idxmax()]
        best_capture, capture = (format_percent(row["capture"]) for row in (leader, published))
        if best_capture != capture:
            text += (
                f" Ranking by {leader['name']} captured more in the top fifth: "
                f"{best_capture} against {capture}."
            )
        return text
