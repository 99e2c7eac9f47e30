"""Summarizes the slots that the snippet could not apply, from geoab.site_visits.failed_slots."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.warehouse.statements import load_sql

MAX_VISITS = 20_000
MIN_FAILURES = 20
MIN_FAILURES_PER_SUCCESS = 9  # to suspend a value; forged reports must outnumber real visits

FailureReason = Literal[
    "invalid_selector",
    "no_element",
    "wrong_element",
    "wrong_child_count",
    "image_not_loaded",
    "element_removed",
]
FAILURE_DESCRIPTIONS: dict[FailureReason, str] = {
    "invalid_selector": "the selector is not valid CSS",
    "no_element": "no element matches the selector",
    "wrong_element": "the element is of the wrong kind for this slot",
    "wrong_child_count": "the order has more positions than the element has children",
    "image_not_loaded": "the image does not load, or the page's Content Security Policy blocks it",
    "element_removed": "another slot's text replaces the element or its content",
}


@dataclass(frozen=True)
class ValueFailures:
    """How often one value of a slot could not be applied."""

    slot: str
    value: str  # a value id, as in `SiteLayout.choices`
    visit_count: int
    failure_count: int
    reason: FailureReason  # the most frequent one
    # Failures that depend on the value. The others, such as a missing element, affect all alike.
    own_failure_count: int = 0

    @property
    def description(self) -> str:
        return FAILURE_DESCRIPTIONS[self.reason]

    @property
    def is_frequent(self) -> bool:
        return self.failure_count >= max(MIN_FAILURES, self.visit_count / 2)

    @property
    def is_suspended(self) -> bool:
        """Whether the value itself is broken for nearly everyone, and so should not be served."""
        success_count = self.visit_count - self.failure_count
        threshold = max(MIN_FAILURES, MIN_FAILURES_PER_SUCCESS * success_count)
        return self.value != ORIGINAL and self.own_failure_count >= threshold


def read_failures(
    connection: Connection, market: str, until: dt.datetime | None = None
) -> list[ValueFailures]:
    """Return the values that failed in the 24 hours before `until`, which defaults to now.

    Only the newest MAX_VISITS visits under the layout version that was live at `until` are read,
    since a save may have fixed the cause.
    """
    parameters = {"market": market, "until": until, "max_visits": MAX_VISITS}
    rows = connection.execute(load_sql("site/failures"), parameters)
    return [ValueFailures(**row) for row in rows.mappings()]
