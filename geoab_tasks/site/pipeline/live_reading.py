"""Determines the time range that a run counts, and reads its live visits."""

import datetime as dt
import json
from dataclasses import dataclass

import pandas as pd
from sqlalchemy import Connection

from geoab_tasks.config import Market
from geoab_tasks.site.bandit.layout import SiteLayout
from geoab_tasks.site.bandit.pages import ABSENT_SLOT
from geoab_tasks.site.storage.checkpoints import UNIX_EPOCH, Checkpoint
from geoab_tasks.site.storage.renames import read_renames
from geoab_tasks.site.storage.traffic_state import TrafficState
from geoab_tasks.site.traffic.monitor import BUCKET_COUNT
from geoab_tasks.site.traffic.screening import MIN_LATE_BURST, floor_hour
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.statements import load_sql

_RESOLUTION = dt.timedelta(microseconds=1)  # of a Postgres timestamp


@dataclass(frozen=True)
class VisitRange:
    """The run reads the visits in [start, end), and learns from those before `learned_until`."""

    start: dt.datetime
    learned_until: dt.datetime
    end: dt.datetime
    seen_until: dt.datetime  # Conversions before this time are read.
    monitored_until: dt.datetime  # the first hour that the traffic monitor has not seen
    has_backlog: bool  # whether max_visits leaves due visits to the next run


def find_visit_range(
    connection: Connection,
    market: Market,
    checkpoint: Checkpoint,
    traffic: TrafficState,
    seen_until: dt.datetime,
) -> VisitRange:
    """Take the oldest `max_visits` visits that are due, and at most as many that follow them."""
    max_visits = market.site.max_visits

    def find_visit_time(time: dt.datetime, n: int, is_backward: bool = False) -> dt.datetime | None:
        query = load_sql("site/nth_visit", is_backward=is_backward)
        result = connection.execute(query, {"market": market.name, "time": time, "n": n})
        return result.scalar_one_or_none()

    def limit_range(start: dt.datetime, end: dt.datetime) -> dt.datetime:
        # Visits with equal timestamps are never separated.
        last_time = find_visit_time(start, max_visits)
        next_time = last_time and find_visit_time(last_time + _RESOLUTION, 1)
        return max(start, min(next_time or end, end))

    due_until = seen_until - dt.timedelta(minutes=market.site.wait_minutes)
    learned_until = limit_range(checkpoint.counted_until, due_until)
    monitored_until = traffic.counted_until
    if traffic.monitor is None:  # It is initialized from the visits that were counted without it.
        monitored_until = find_visit_time(monitored_until, max_visits, True) or UNIX_EPOCH
    return VisitRange(
        start=floor_hour(min(checkpoint.counted_until, monitored_until)),
        learned_until=learned_until,
        end=limit_range(learned_until, seen_until),
        seen_until=seen_until,
        monitored_until=floor_hour(monitored_until),
        has_backlog=learned_until < due_until,
    )


def read_visits(
    connection: Connection,
    market: str,
    visit_range: VisitRange,
    *,
    previous_seen_until: dt.datetime,
    previous_counted_until: dt.datetime,
    layout: SiteLayout,
) -> pd.DataFrame:
    """Return the rows of sql/site/visits.sql, with each `page` as the visitor saw it."""
    visits = read_frame(
        connection,
        load_sql("site/visits"),
        market=market,
        start=visit_range.start,
        end=visit_range.end,
        seen_until=visit_range.seen_until,
        previous_seen_until=previous_seen_until,
        previous_counted_until=previous_counted_until,
        min_late_burst=MIN_LATE_BURST,
        bucket_count=BUCKET_COUNT,
    )
    renames = read_renames(connection, market, visits["layout_version"].unique().tolist(), layout)
    keys = [visits["page"], visits.pop("failed_slots").fillna("{}"), visits.pop("layout_version")]
    codes, distinct = pd.MultiIndex.from_arrays(keys).factorize()
    pages = [
        _resolve_page(page, failed_slots, renames.get(version, {}))
        for page, failed_slots, version in distinct
    ]
    absent = dict.fromkeys(sorted(set(layout.choices).union(*pages)), ABSENT_SLOT)
    texts = pd.array([json.dumps(absent | page) for page in pages], dtype="str")
    flags = dict.fromkeys(["is_holdout", "converted", "was_converted"], bool)
    return visits.assign(page=texts[codes]).astype(flags)


def _resolve_page(page: str, failed_slots: str, renames: dict[str, str]) -> dict[str, str | None]:
    """Return the values by current slot name. That of a slot that was not applied is unknown."""
    values = json.loads(page) | dict.fromkeys(json.loads(failed_slots))
    return {renames.get(slot, slot): value for slot, value in values.items()}
