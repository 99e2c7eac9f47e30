"""Metadata of the visits that a run extracted, from either live events or past logs."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from geoab_tasks.site.bandit.layout import SiteLayout


class VisitTotals(NamedTuple):
    visits: int
    conversions: int


@dataclass(frozen=True)
class VisitSnapshot:
    source: Literal["live", "logs"]
    choices: dict[str, list[str]]  # the value ids of each slot
    seen_until: dt.datetime  # Events before this time have been read.
    counted_until: dt.datetime  # Visits before this time are counted.
    counted: VisitTotals  # cumulative since the site's first visit
    waiting: VisitTotals  # visits within `wait_minutes`, which are not counted yet
    layout: SiteLayout | None = None  # the latest that has slots; None for past logs
    layout_version: int | None = None
    renamed_slots: dict[str, str] = field(default_factory=dict)  # since the checkpoint
    is_adapting: bool = True  # False once every slot is removed
