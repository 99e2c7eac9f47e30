"""Stages past logs. Their rows may change or lack a timestamp, so each run trains from scratch."""

import datetime as dt

import numpy as np
import pandas as pd

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.runs.run import Run
from geoab_tasks.runs.working_dates import record_working_dates
from geoab_tasks.site.pipeline.artifacts import (
    CHECKPOINT,
    DAYS,
    DUPLICATE_VISIT_IDS,
    LOG_QUALITY,
    SNAPSHOT,
    TRAFFIC,
    VISITS,
    LogQualityCounts,
)
from geoab_tasks.site.pipeline.screening import find_excluded_visits, report_exclusions
from geoab_tasks.site.storage.checkpoints import UNIX_EPOCH, Checkpoint
from geoab_tasks.site.storage.snapshot import VisitSnapshot, VisitTotals
from geoab_tasks.site.storage.traffic_state import TrafficState
from geoab_tasks.site.traffic.exclusions import merge_exclusions
from geoab_tasks.site.traffic.monitor import BUCKET_COUNT
from geoab_tasks.site.traffic.screening import HourlyScreen
from geoab_tasks.warehouse.relations import Relation
from geoab_tasks.warehouse.sources import Sources
from geoab_tasks.warehouse.time_ranges import TimeRange
from geoab_tasks.window import Window, WorkingDates

LOG_SLOT = "variant"  # Logs identify only whole pages, which become the values of this one slot.
_FIRST_PROBE_DAYS, _MAX_PROBE_DAYS = 7.0, 3660
_PROBE_MARGIN, _MAX_PROBE_GROWTH = 1.3, 16


def extract_logged_visits(
    run: Run, sources: Sources, logs: Relation, seen_until: dt.datetime
) -> None:
    """Stage the newest `max_visits` rows of `logs` that precede the run's cutoff."""
    settings, cutoff, timezone = run.market.site, run.window.cutoff, run.market.timezone
    row_limit = settings.max_visits + 1  # The extra row shows whether any is left out.
    start = _find_start(sources, logs, cutoff, row_limit)
    rows = sources.read("visits", logs, start=start, cutoff=cutoff, max_visits=row_limit)
    if len(rows) > settings.max_visits:
        rows = rows.head(settings.max_visits)
        message = f"Only the newest {len(rows):,} visits were learned from (site.max_visits)."
        run.add_diagnostic(Diagnostic("visits_fit_in_one_run", "warning", message))
        if rows["visited_at"].notna().all():
            start = rows["visited_at"].min().to_pydatetime()
    sources.set_run_range(logs, TimeRange(start, cutoff, with_undated=start is None))
    if rows.empty and (date_range := sources.read_date_range(logs, Window.from_now(timezone))):
        earliest, latest = (day + dt.timedelta(days=1) for day in date_range)
        record_working_dates(run, WorkingDates(latest, earliest))
    is_complete = (rows["variant"].fillna("").str.strip() != "") & rows["converted"].notna()
    run.write_json(LOG_QUALITY, LogQualityCounts(len(rows), int((~is_complete).sum())))
    run.write_frame(DUPLICATE_VISIT_IDS, sources.find_duplicate_keys(logs))

    rows = rows[is_complete].sort_values(["visited_at", "visit_id"], na_position="first")
    counted_until = cutoff - dt.timedelta(minutes=settings.wait_minutes)
    features = pd.DataFrame(
        {name: _infer_type(rows[f"extra_{index}"]) for index, name in enumerate(logs.extras)}
    )
    visits = pd.DataFrame(
        {
            "features": _serialize_rows(features) if logs.extras else "{}",
            "page": _serialize_rows(rows["variant"].to_frame(LOG_SLOT)),
            "is_holdout": False,
            "visited_at": rows["visited_at"].fillna(UNIX_EPOCH).clip(lower=UNIX_EPOCH),
            "is_late": False,
            "converted": rows["converted"].astype(bool),
            "amount": np.nan,
            "bucket": np.random.default_rng(settings.seed).integers(BUCKET_COUNT, size=len(rows)),
        }
    )
    screen = HourlyScreen(None, (), monitored_until=UNIX_EPOCH, start=UNIX_EPOCH, end=counted_until)
    visits["has_arrived"] = ~find_excluded_visits(screen, visits)
    is_waiting = visits["visited_at"] >= counted_until
    visits["is_due"] = visits["has_arrived"] & ~is_waiting
    report_exclusions(run, screen.exclusions)
    snapshot = VisitSnapshot(
        source="logs",
        choices={LOG_SLOT: sorted(rows["variant"].unique())},
        seen_until=seen_until,
        counted_until=counted_until,
        counted=_count_visits(visits[visits["is_due"]]),
        waiting=_count_visits(visits[is_waiting]),
    )
    run.write_json(SNAPSHOT, snapshot)
    run.write_json(CHECKPOINT, Checkpoint())
    run.write_frame(DAYS, pd.DataFrame(columns=list(DAYS.columns)))
    run.write_json(TRAFFIC, TrafficState(exclusions=tuple(merge_exclusions(screen.exclusions))))
    run.write_frame(VISITS, visits[list(VISITS.columns)])


def _find_start(
    sources: Sources, logs: Relation, cutoff: dt.datetime, max_visits: int
) -> dt.datetime | None:
    """Return a time since which `logs` has at least `max_visits` rows, or None to read them all."""
    days = _FIRST_PROBE_DAYS
    while "visited_at" in logs.columns and days <= _MAX_PROBE_DAYS:
        start = cutoff - dt.timedelta(days=days)
        row_count = sources.count_rows(logs, TimeRange(start, cutoff))
        if row_count >= max_visits:
            return start
        # Extrapolate with a margin. The upper limit is for a log that ends before the cutoff.
        days *= min(_PROBE_MARGIN * max_visits / max(row_count, 1), _MAX_PROBE_GROWTH)
    return None


def _infer_type(texts: pd.Series) -> pd.Series:
    """Convert to float if all values are numeric, unless a leading zero indicates identifiers."""
    distinct = pd.Series(texts.dropna().unique(), dtype="str")
    is_numeric = pd.to_numeric(distinct, errors="coerce").notna().all()
    return texts.astype(float) if is_numeric and not distinct.str.match(r"0\d").any() else texts


def _serialize_rows(frame: pd.DataFrame) -> list[str]:
    lines: str = frame.to_json(orient="records", lines=True, double_precision=15)
    return lines.splitlines()[: len(frame)]


def _count_visits(visits: pd.DataFrame) -> VisitTotals:
    return VisitTotals(len(visits), int(visits["converted"].sum()))
