"""Converts a run's `as_of` to the dates and instants that bound its input."""

import datetime as dt
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

from geoab_tasks.errors import ConfigError

_VALID_YEARS = range(1900, 9999)  # date arithmetic overflows near the years 1 and 9999
_MAX_CLOCK_SKEW = dt.timedelta(minutes=1)  # between a scheduler and its workers


@dataclass(frozen=True)
class Window:
    """The time range of a run's input: rows strictly before `cutoff`, a UTC instant."""

    cutoff: dt.datetime
    zone: ZoneInfo
    intraday: bool

    @classmethod
    def from_as_of(cls, as_of: str | dt.date, timezone: str, *, intraday: bool = False) -> Self:
        """Parse an ISO date or timestamp, which is in `timezone` unless it has a UTC offset.

        With `intraday`, the cutoff keeps the time of day; otherwise it is the preceding local
        midnight. Raises ConfigError if `as_of` is not in ISO format, or not in _VALID_YEARS.
        """
        zone = ZoneInfo(timezone)
        try:
            parsed = dt.datetime.fromisoformat(str(as_of))
        except ValueError:
            raise ConfigError(f"as_of must be a date such as 2026-03-02, not {as_of!r}.") from None
        if parsed.year not in _VALID_YEARS:
            raise ConfigError(
                f"as_of={as_of} must be in a year from {_VALID_YEARS[0]} to {_VALID_YEARS[-1]}."
            )
        local_time = parsed.astimezone(zone) if parsed.tzinfo else parsed.replace(tzinfo=zone)
        cutoff = (
            local_time.astimezone(dt.UTC)
            if intraday
            else get_local_midnight(local_time.date(), zone)
        )
        return cls(cutoff, zone, intraday)

    @classmethod
    def from_now(cls, timezone: str) -> Self:
        """Return the latest window of whole days that is not in the future."""
        return cls.from_as_of(dt.datetime.now(dt.UTC), timezone)

    def reject_future(self, latest_as_of: dt.date | None = None) -> None:
        """Raise ConfigError for a future cutoff, whose incomplete run would stay current.

        The message names today, or the market's `latest_as_of` if that is earlier.
        """
        now = dt.datetime.now(self.zone)
        if self.cutoff > now + _MAX_CLOCK_SKEW:
            max_as_of = min(now.date(), latest_as_of or dt.date.max)
            raise ConfigError(
                f"as_of={self.as_of} is in the future: it is {now:%Y-%m-%d %H:%M} in "
                f"{self.zone.key}. Use as_of={max_as_of} or an earlier date."
            )

    @property
    def date(self) -> dt.date:
        return self.cutoff.astimezone(self.zone).date()

    @property
    def as_of(self) -> dt.date:
        """The value of the `as_of` column: a date, or an instant for an intraday run."""
        return self.cutoff if self.intraday else self.date

    @property
    def last_day(self) -> dt.date:
        """The last complete local day before the cutoff."""
        return self.get_first_day(1)

    def get_first_day(self, history_days: int) -> dt.date:
        return self.date - dt.timedelta(days=history_days)

    def get_start(self, history_days: int) -> dt.datetime:
        """Return the UTC instant at which the last `history_days` local days begin."""
        return get_local_midnight(self.get_first_day(history_days), self.zone)


@dataclass(frozen=True)
class WorkingDates:
    """Values of `as_of` that pass the checks on dates which a run's own `as_of` failed."""

    latest: dt.date
    earliest: dt.date | None = None  # None if only `latest` is known

    def describe(self) -> str:
        if self.earliest in (None, self.latest):
            return f"A run with as_of={self.latest} works."
        return f"Runs from as_of={self.earliest} to as_of={self.latest} work."


def get_local_midnight(day: dt.date, zone: ZoneInfo) -> dt.datetime:
    """Return the UTC instant at which `day` begins in `zone`."""
    return dt.datetime.combine(day, dt.time(), zone).astimezone(dt.UTC)
