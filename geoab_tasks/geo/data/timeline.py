"""A panel aligned to whole calendar weeks around the first day of a test."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.geo.data.arrays import Floats, Ints, Mask
from geoab_tasks.geo.data.panel import Panel
from geoab_tasks.geo.data.periods import count_rows, get_period_name, require_period_start
from geoab_tasks.geo.data.soft_launch import count_soft_launch_days

HISTORY_WEEKS = 64  # a year, and enough before it to backtest last year's weeks
MIN_HISTORY_ROWS = {1: 21, 7: 13}  # by period_days
RECOMMENDED_HISTORY_ROWS = {1: 91, 7: 52}
YEAR_DAYS = 364  # whole weeks, so that weekdays match


@dataclass(frozen=True, eq=False)
class Timeline:
    """Rows before `start_row` are history, in whole weeks; the rest are the test window.

    Matrices are (days, locations). Screening narrows the masks and fills in `expected`.
    """

    first_day: dt.date
    location_ids: tuple[str, ...]
    start_row: int
    values: Floats
    order_counts: Floats | None  # if the metric is another sum over the orders
    is_present: Mask  # (days,): false on a day that is missing or dropped
    is_open: Mask  # cells that count: not closed, missing or excluded
    is_typical: Mask  # open cells that may also serve as a baseline or a control
    expected: Floats  # the untreated value of each cell, given the day's demand
    period_days: int = 1  # the days in a row: 1, or 7 for weekly rows
    metric: str = "orders"
    soft_launch_rows: range = range(0)  # left out, so they are negative or not present

    def to_row(self, day: dt.date) -> int:
        return (day - self.first_day).days // self.period_days

    def to_date(self, row: int) -> dt.date:
        """The row's first day."""
        return self.first_day + dt.timedelta(days=int(row) * self.period_days)

    def to_last_date(self, row: int) -> dt.date:
        return self.to_date(row + 1) - dt.timedelta(days=1)

    def to_row_count(self, day_count: int) -> int:
        """The number of rows that cover `day_count` days."""
        return count_rows(day_count, self.period_days)

    @property
    def rows_per_week(self) -> int:
        return 7 // self.period_days

    @property
    def period_name(self) -> str:
        return get_period_name(self.period_days)

    @cached_property
    def history_days(self) -> int:
        return int(self.is_present[: self.start_row].sum()) * self.period_days

    @property
    def window_rows(self) -> range:
        return range(self.start_row, len(self.values))

    @cached_property
    def imputed_values(self) -> Floats:
        """`values` with each cell that is not typical replaced by `expected`; 0 on absent days."""
        return np.where(self.is_typical, self.values, self.expected) * self.is_present[:, None]

    @cached_property
    def typical_values(self) -> Floats:
        return self.values * self.is_typical

    @cached_property
    def first_sale_rows(self) -> Ints:
        """(locations,): the first row with a typical sale; past the last row if there is none."""
        has_sales = self.typical_values > 0
        return np.asarray(np.where(has_sales.any(axis=0), has_sales.argmax(axis=0), len(has_sales)))

    @cached_property
    def weeks(self) -> Floats:
        """The imputed history as (weeks, rows_per_week, locations)."""
        shape = -1, self.rows_per_week, len(self.location_ids)
        return self.imputed_values[: self.start_row].reshape(shape)

    @cached_property
    def weekly_totals(self) -> Floats:
        """(weeks, locations): the imputed history."""
        return np.asarray(self.weeks.sum(axis=1))

    @cached_property
    def raw_weekly_totals(self) -> Floats:
        """`weekly_totals`, with the incidents that screening replaced."""
        raw_values = np.where(self.is_open, self.values, self.imputed_values)
        return np.asarray(raw_values[: self.start_row].reshape(self.weeks.shape).sum(axis=1))

    @cached_property
    def cumulative_history(self) -> Floats:
        """(start_row + 1, locations): row i sums the imputed rows before row i."""
        return np.pad(self.imputed_values[: self.start_row].cumsum(axis=0), [(1, 0), (0, 0)])

    @cached_property
    def is_open_by_week(self) -> Mask:
        """(weeks, locations): whether a location traded in that week of the history."""
        return np.asarray(self.is_open[: self.start_row].reshape(self.weeks.shape).any(axis=1))

    @cached_property
    def market_totals(self) -> Floats:
        """(days,): the imputed total of all locations."""
        return np.asarray(self.imputed_values.sum(axis=1).clip(0))


def build_timeline(
    history: Panel, start: dt.date, test: Panel | None = None, day_count: int = 0
) -> Timeline:
    """Align the last HISTORY_WEEKS of `history` and `day_count` days of `test` at `start`.

    A soft launch is left out.
    Raises DataError if the history has under MIN_HISTORY_ROWS rows, or `start` is within a row.
    """
    period_days = history.period_days
    require_period_start(start, "start", history.next_day, period_days)
    panels = [history] if test is None else [history, test]
    offsets = np.concatenate([(panel.dates - pd.Timestamp(start)).days for panel in panels])
    is_recent = offsets >= -7 * HISTORY_WEEKS
    is_history = is_recent & (offsets < 0)
    first_offset = trading_offset = int(offsets[is_recent.argmax()])
    if is_history.any():
        history_values = history.values[is_history[: len(history.dates)]]
        trading_offset += count_soft_launch_days(offsets[is_history], history_values, period_days)
    is_recent &= offsets >= trading_offset
    history_row_count = (is_recent & is_history).sum()
    if history_row_count < MIN_HISTORY_ROWS[period_days]:
        trading_start = start + dt.timedelta(days=trading_offset)
        cause = f" Regular trading began on {trading_start}." * (trading_offset > first_offset)
        raise DataError(
            f"daily has {history_row_count} usable {get_period_name(period_days)}s in the "
            f"{HISTORY_WEEKS} weeks before start={start}; at least {MIN_HISTORY_ROWS[period_days]} "
            f"are required, and {RECOMMENDED_HISTORY_ROWS[period_days]} are recommended."
            f"{cause}"
        )
    history_days = -7 * int(offsets[is_recent][0] // 7)
    start_row, rows = (
        history_days // period_days,
        (offsets[is_recent] + history_days) // period_days,
    )
    is_present = np.isin(np.arange(start_row + count_rows(day_count, period_days)), rows)

    def align_rows(matrices: list[Floats]) -> Floats:
        aligned = np.zeros((len(is_present), len(history.location_ids)))
        aligned[rows] = np.vstack(matrices)[is_recent]
        return aligned

    values = align_rows([panel.values for panel in panels])
    counts = [panel.order_counts for panel in panels if panel.order_counts is not None]
    is_open = np.broadcast_to(is_present[:, None], values.shape)
    return Timeline(
        first_day=start - dt.timedelta(days=history_days),
        location_ids=history.location_ids,
        start_row=start_row,
        values=values,
        order_counts=align_rows(counts) if counts else None,
        is_present=is_present,
        is_open=is_open,
        is_typical=is_open,
        expected=values,
        period_days=period_days,
        metric=history.metric,
        soft_launch_rows=range(
            start_row + first_offset // period_days, start_row + trading_offset // period_days
        ),
    )
