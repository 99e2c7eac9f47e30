"""Structured findings about a computation's data. A blocking one withholds the result."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from geoab_tasks.formatting import format_list

Severity = Literal["info", "warning", "blocking"]


@dataclass(frozen=True)
class Diagnostic:
    """A finding. `message` omits the locations and dates, which `describe` adds.

    Severity `info` reports a correction or a fact, `warning` something to act on, and `blocking`
    an error that could not be corrected, so that the result is withheld.
    """

    code: str
    severity: Severity
    message: str
    location_ids: tuple[str, ...] = ()
    start: dt.date | None = None
    end: dt.date | None = None  # inclusive

    @property
    def is_blocking(self) -> bool:
        return self.severity == "blocking"

    def describe(self, location_names: Mapping[str, str] | None = None) -> str:
        """Return the message, prefixed with its dates and its locations' names (or else ids)."""
        names = location_names or {}
        locations = format_list(
            names.get(location_id, location_id) for location_id in self.location_ids
        )
        dates = " to ".join(dict.fromkeys(str(date) for date in (self.start, self.end) if date))
        scope = "; ".join(filter(None, [locations, dates]))
        return f"{scope}: {self.message}" if scope else self.message


def has_blocking(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.is_blocking for diagnostic in diagnostics)
