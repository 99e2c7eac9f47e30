"""Validates daily or weekly rows, and pivots them into a matrix of periods by locations."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.arrays import Floats, Ints, Mask, divide_or_zero
from geoab_tasks.geo.data.metrics import is_sum_over_orders
from geoab_tasks.geo.data.periods import (
    infer_period_days,
    mask_rows_containing,
    reject_weekly_locations,
)

MAX_LOCATIONS = 50_000
MAX_LOCATION_DAYS = 50_000_000


@dataclass(frozen=True, eq=False)
class Panel:
    """A location without a row has the value 0; a day without any row is missing."""

    dates: pd.DatetimeIndex
    location_ids: tuple[str, ...]
    values: Floats  # (days, locations)
    order_counts: Floats | None = None  # if the metric is another sum over the orders
    period_days: int = 1  # 7 for weekly rows, whose dates are their weeks' first days
    metric: str = "orders"

    @property
    def next_day(self) -> dt.date:
        """The day after the last row's last day."""
        last_date: dt.date = self.dates[-1].date()
        return last_date + dt.timedelta(days=self.period_days)

    @property
    def last_dates(self) -> pd.DatetimeIndex:
        """Each row's last day."""
        return self.dates + pd.Timedelta(days=self.period_days - 1)

    @property
    def shares(self) -> Floats:
        """(locations,): each location's share of the panel's total."""
        volumes = self.values.sum(axis=0).clip(0)
        return divide_or_zero(volumes, volumes.sum(keepdims=True))

    def mask_rows(self, days: Iterable[dt.date]) -> Mask:
        """For each row, whether its period contains one of `days`."""
        return mask_rows_containing(self.dates, self.period_days, days)

    def select_days(self, is_kept: Mask) -> "Panel":
        order_counts = None if self.order_counts is None else self.order_counts[is_kept]
        return replace(
            self, dates=self.dates[is_kept], values=self.values[is_kept], order_counts=order_counts
        )

    def select_locations(self, location_ids: Iterable[str]) -> "Panel":
        """Return these locations, sorted by id. One that is not in the panel gets zeros."""
        sorted_ids = sorted(set(location_ids))
        columns = pd.Index(self.location_ids).get_indexer(sorted_ids)

        def take_columns(values: Floats) -> Floats:
            return np.asarray(values.take(columns, axis=1) * (columns >= 0))

        order_counts = None if self.order_counts is None else take_columns(self.order_counts)
        values = take_columns(self.values)
        return replace(
            self, location_ids=tuple(sorted_ids), values=values, order_counts=order_counts
        )

    def sum_locations(self, location_ids: Iterable[str]) -> pd.Series:
        """Return the total of these locations, indexed by date."""
        is_member = build_membership_mask(self.location_ids, location_ids)
        return pd.Series(self.values @ is_member, self.dates)


def build_panel(
    daily: pd.DataFrame, metric: str = "orders", location_ids: Iterable[str] | None = None
) -> Panel:
    """Pivot rows of (date, location_id, `metric`). `location_ids` selects columns; default all.

    Raises DataError for a missing column, an invalid value, a duplicate (date, location_id), rows
    that are neither daily nor weekly, or a size over MAX_LOCATIONS or MAX_LOCATION_DAYS.
    """
    require_columns(daily, "daily", ["date", "location_id", metric])
    if daily.empty:
        raise DataError("daily has no rows.")
    rows, dates = _factorize_dates(daily["date"])
    columns, all_ids = _factorize_locations(daily["location_id"])
    if len(all_ids) > MAX_LOCATIONS or len(all_ids) * len(dates) > MAX_LOCATION_DAYS:
        raise DataError(
            f"daily has {len(all_ids):,} locations over {len(dates):,} days; the limits are "
            f"{MAX_LOCATIONS:,} locations and {MAX_LOCATION_DAYS:,} location-days."
        )
    flat_indices = rows * len(all_ids) + columns
    is_duplicate = np.bincount(flat_indices)[flat_indices] > 1
    _reject_rows(daily, is_duplicate, "share their date and location_id")

    def pivot_column(column: str) -> Floats:
        values = np.zeros((len(dates), len(all_ids)))
        values[rows, columns] = _parse_metric(daily, column)
        return values

    values = pivot_column(metric)
    has_counts = metric != "orders" and "orders" in daily and daily["orders"].notna().all()
    order_counts = pivot_column("orders") if has_counts else None
    if order_counts is not None and metric != "revenue":
        order_counts = order_counts if is_sum_over_orders(values, order_counts) else None
    period_days = infer_period_days(dates, np.abs(values).sum(axis=1))
    if period_days == 1:
        has_row = np.zeros(values.shape, dtype=bool)
        has_row[rows, columns] = True
        reject_weekly_locations(dates, all_ids, has_row, values)
    panel = Panel(dates, tuple(all_ids), values, order_counts, period_days, metric)
    return panel if location_ids is None else panel.select_locations(location_ids)


def build_membership_mask(location_ids: Sequence[str], member_ids: Iterable[str]) -> Mask:
    """Return, for each of `location_ids`, whether it is in `member_ids`."""
    members = set(member_ids)
    return np.array([location_id in members for location_id in location_ids], dtype=bool)


def require_columns(frame: pd.DataFrame, name: str, columns: Sequence[str]) -> None:
    """Raise DataError if `frame`, the argument called `name`, lacks any of `columns`."""
    if missing := [column for column in columns if column not in frame.columns]:
        raise DataError(f"{name} lacks the column {format_list(missing)}.")


def parse_date(value: dt.date | str, name: str) -> dt.date:
    """Convert a date, a timestamp or ISO text. `name` is the parameter, for the DataError."""
    try:
        return dt.date.fromisoformat(str(value)[:10])
    except ValueError:
        raise DataError(f"{name}={value!r} is not a date.") from None


def _factorize_dates(column: pd.Series) -> tuple[Ints, pd.DatetimeIndex]:
    codes, distinct_values = pd.factorize(column, use_na_sentinel=False)
    texts = pd.Index(distinct_values).astype(str).str[:10]  # the local date, without time or zone
    parsed = pd.to_datetime(texts, format="ISO8601", errors="coerce")
    if parsed.hasnans:
        invalid_values = format_list(distinct_values[parsed.isna()])
        raise DataError(f"daily has dates that are blank or not year-month-day: {invalid_values}.")
    rows, dates = pd.factorize(parsed, sort=True)
    return rows[codes], dates.rename("date")


def _factorize_locations(column: pd.Series) -> tuple[Ints, pd.Index]:
    codes, distinct_values = pd.factorize(column)
    if blank_count := int((codes < 0).sum()):
        raise DataError(f"{blank_count:,} rows of daily have no location_id.")
    columns, location_ids = pd.factorize(pd.Index(distinct_values).astype(str), sort=True)
    return columns[codes], location_ids


def _parse_metric(daily: pd.DataFrame, metric: str) -> Floats:
    values: Floats = pd.to_numeric(daily[metric], errors="coerce").to_numpy(float, na_value=np.nan)
    _reject_rows(daily, ~np.isfinite(values), f"have no number for {metric}")
    if metric == "orders":  # refunds can make a day's revenue negative, but not its count
        _reject_rows(daily, values < 0, "have negative orders")
    return values


def _reject_rows(daily: pd.DataFrame, is_invalid: Mask, description: str) -> None:
    if is_invalid.any():
        row = daily.iloc[is_invalid.argmax()]
        raise DataError(
            f"{is_invalid.sum():,} rows of daily {description}, "
            f"such as {row['location_id']} on {str(row['date'])[:10]}."
        )
