"""Customers' bookings by day, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geoab_tasks.clustering.arrays import Floats

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
YEAR_DAYS = 365


@dataclass(frozen=True, eq=False)
class History:
    """One row per customer and day with a booking, sorted by both. Day -1 is the last day."""

    customers: Integers  # increasing codes
    days: Integers
    bookings: Floats
    revenue: Floats  # net of refunds, and not negative
    missing_days: Integers  # without data, so they are no evidence of silence; may be past day -1

    @cached_property
    def first_rows(self) -> Integers:
        """The index of each customer's first row."""
        return np.flatnonzero(np.diff(self.customers, prepend=-1))

    @cached_property
    def row_counts(self) -> Integers:
        """Each customer's number of days with a booking."""
        return np.diff(self.first_rows, append=len(self.days))

    @property
    def last_rows(self) -> Integers:
        return self.first_rows + self.row_counts - 1

    @property
    def customer_codes(self) -> Integers:
        return self.customers[self.first_rows]

    @cached_property
    def day_count(self) -> int:
        """The number of days from the first booking to the end of the history."""
        return -int(self.days.min(initial=0))

    def get_observed_mask(self, future_days: int = 0) -> Mask:
        """Return whether each day of the history, and of the `future_days` after it, has data."""
        return np.isin(np.arange(-self.day_count, future_days), self.missing_days, invert=True)

    def sum_by_customer(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.first_rows)

    def sum_by_day(self, values: Floats) -> Floats:
        """Return shape (day_count,), oldest day first."""
        return np.bincount(self.days + self.day_count, values, self.day_count).astype(float)

    def select_rows(self, mask: Mask) -> Self:
        names, rows = ("customers", "days", "bookings", "revenue"), np.flatnonzero(mask)
        return replace(self, **{name: getattr(self, name).take(rows) for name in names})

    def truncate(self, cutoff: int) -> Self:
        """Return the history before day `cutoff`, with that day as day 0."""
        earlier = self.select_rows(self.days < cutoff)
        return replace(earlier, days=earlier.days - cutoff, missing_days=self.missing_days - cutoff)

    def sum_period(self, codes: Integers, start: int, stop: int) -> tuple[Floats, Floats]:
        """Return the bookings and revenue of the customers `codes` on the days [start, stop)."""
        period = self.select_rows((self.days >= start) & (self.days < stop))
        code_count = self.customers[-1] + 1
        return (
            np.bincount(period.customers, period.bookings, code_count)[codes].astype(float),
            np.bincount(period.customers, period.revenue, code_count)[codes].astype(float),
        )
