"""Determines whether a market's bookings support a forecast."""

import datetime as dt
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
import pandas as pd

from geoab_tasks.segments.value.history import YEAR_DAYS, History
from geoab_tasks.segments.value.missing_days import find_first_day, find_missing_periods

# A third of the history is held out, and the rest must hold both features and outcomes.
_HISTORY_PER_HORIZON, _MIN_HISTORY_DAYS = Fraction(175, 91), 56
_MAX_GAP_DAYS = 91
_MAX_IMPUTED_SHARE = 0.9


@dataclass(frozen=True)
class Coverage:
    """What all of a market's booking days cover, which a sample or a shard cannot tell."""

    history_days: int  # from the start of the bookings to as_of
    # From the last booking to as_of. These days may not be loaded yet, so they are not silence.
    gap_days: int
    has_amounts: bool  # in the last year
    imputed_share: float = 0  # of the last year's bookings, those whose amount is blank
    missing_periods: tuple[tuple[int, int], ...] = ()  # [start, stop), in days from as_of

    @classmethod
    def from_booking_days(cls, booking_days: pd.DataFrame) -> Self:
        if booking_days.empty:
            return cls(0, 0, has_amounts=False)
        days = booking_days["day"]
        row_counts = days.value_counts().sort_index()
        is_recent = days > days.max() - YEAR_DAYS
        bookings, blank_bookings, revenue = (
            booking_days[name][is_recent].sum()
            for name in ("bookings", "blank_bookings", "revenue")
        )
        blank_share = float(blank_bookings / bookings)
        has_amounts = bool(revenue > 0 and blank_share <= _MAX_IMPUTED_SHARE)
        return cls(
            history_days=-find_first_day(row_counts),
            gap_days=-int(days.max()) - 1,
            has_amounts=has_amounts,
            imputed_share=blank_share if has_amounts else 0,
            missing_periods=find_missing_periods(row_counts),
        )

    def build_history(self, booking_days: pd.DataFrame) -> History:
        """Convert rows sorted by user_id and day. Without amounts, a booking is worth 1."""
        missing_days = [day for period in self.missing_periods for day in range(*period)]
        return History(
            pd.factorize(booking_days["user_id"])[0],
            booking_days["day"].to_numpy("int64") + self.gap_days,
            booking_days["bookings"].to_numpy(float),
            booking_days["revenue" if self.has_amounts else "bookings"].to_numpy(float),
            np.array(missing_days, "int64") + self.gap_days,
        )

    def describe_shortfall(self, as_of: dt.date, horizon_days: int) -> str | None:
        """Return why there is no forecast, or None if there is one."""
        if not self.history_days:
            return f"There is no value forecast: no customer has a booking before as_of={as_of}."
        if self.gap_days > min(_MAX_GAP_DAYS, self.history_days // 2):
            end = as_of - dt.timedelta(days=self.gap_days)
            return (
                f"There is no value forecast: the {self.gap_days:,} days before as_of={as_of} have "
                f"no booking. Load them, or use as_of={end}."
            )
        required_days = max(math.ceil(horizon_days * _HISTORY_PER_HORIZON), _MIN_HISTORY_DAYS)
        if self.history_days >= required_days:
            return None
        message = (
            f"There is no value forecast: horizon_days={horizon_days} requires {required_days} "
            f"days of bookings, and as_of={as_of} has {self.history_days}."
        )
        if self.history_days >= _MIN_HISTORY_DAYS:
            message += f" They support horizon_days={self.history_days // _HISTORY_PER_HORIZON}."
        return message
