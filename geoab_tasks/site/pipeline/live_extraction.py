"""Stages the visits and conversions that `geoab serve` has recorded since the last checkpoint."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.formatting import format_timestamp
from geoab_tasks.runs.run import Run
from geoab_tasks.site.bandit.amounts import RESCALED_RATIO
from geoab_tasks.site.bandit.holdout import COUNT_COLUMNS
from geoab_tasks.site.pipeline import totals
from geoab_tasks.site.pipeline.artifacts import CHECKPOINT, DAYS, SNAPSHOT, TRAFFIC, VISITS
from geoab_tasks.site.pipeline.live_reading import VisitRange, find_visit_range, read_visits
from geoab_tasks.site.pipeline.screening import find_excluded_visits, report_exclusions
from geoab_tasks.site.pipeline.suspension import suspend_failing_values
from geoab_tasks.site.storage.checkpoints import UNIX_EPOCH, Checkpoint, read_checkpoint
from geoab_tasks.site.storage.layouts import SavedLayout, read_layout
from geoab_tasks.site.storage.snapshot import VisitSnapshot, VisitTotals
from geoab_tasks.site.storage.traffic_state import TrafficState, read_traffic_state
from geoab_tasks.site.traffic.exclusions import merge_exclusions
from geoab_tasks.site.traffic.screening import HourlyScreen
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.statements import load_sql

# Only each day's last run is kept, so a warning is repeated for this long.
_REPORTED_PERIOD = dt.timedelta(days=1)


def extract_live_visits(run: Run, saved: SavedLayout, seen_until: dt.datetime) -> None:
    """Resume from the last checkpoint before this run's `as_of`, so that reruns are idempotent."""
    market = run.market.name
    # Unlike the transaction of the sources, this one begins after `seen_until` is determined.
    with run.store.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        previous = read_checkpoint(connection, market, before=run.window.cutoff)
        run.record_input("site_layout", saved.version)
        run.record_input("site_checkpoint", previous.as_of)
        traffic = read_traffic_state(connection, market, previous)
        checkpoint = previous
        if previous.learning not in (None, run.market.site.learning):
            checkpoint, traffic = Checkpoint(), replace(traffic, mapped_until=UNIX_EPOCH)
            message = (
                "The optimiser's settings have changed, so it is retrained on the retained visits."
            )
            run.add_diagnostic(Diagnostic("optimizer_reset", "warning", message))
        visit_range = find_visit_range(connection, run.market, checkpoint, traffic, seen_until)
        visits = read_visits(
            connection,
            market,
            visit_range,
            previous_seen_until=previous.seen_until,
            previous_counted_until=traffic.counted_until,
            layout=saved.layout,
        )
        days = read_frame(connection, load_sql("site/days"), market=market, as_of=previous.as_of)

        visits, next_traffic = _screen_visits(run, visits, visit_range, traffic)
        days, next_traffic = _count_visits(run, visits, days, traffic, next_traffic)
        run.write_frame(VISITS, _select_training_visits(visits, visit_range, checkpoint, traffic))
        run.write_frame(DAYS, days)
        run.write_json(TRAFFIC, next_traffic)
        run.write_json(CHECKPOINT, checkpoint)
        snapshot = VisitSnapshot(
            source="live",
            choices=suspend_failing_values(run, connection, saved.layout, seen_until),
            seen_until=seen_until,
            counted_until=visit_range.learned_until,
            counted=_sum_days(days),
            waiting=_count_waiting(connection, market, next_traffic.counted_until, seen_until),
            layout=saved.layout,
            layout_version=saved.version,
            renamed_slots=checkpoint.read_renames(connection, market, saved.layout),
            is_adapting=bool(read_layout(connection, market).layout.slots),
        )
    run.write_json(SNAPSHOT, snapshot)
    if visit_range.has_backlog:
        time = format_timestamp(visit_range.learned_until.astimezone(dt.UTC))
        message = (
            f"A run learns from at most {run.market.site.max_visits:,} visits (site.max_visits). "
            f"The next runs continue from {time}."
        )
        run.add_diagnostic(Diagnostic("visits_fit_in_one_run", "warning", message))


def _screen_visits(
    run: Run, visits: pd.DataFrame, visit_range: VisitRange, traffic: TrafficState
) -> tuple[pd.DataFrame, TrafficState]:
    """Return the visits that are not excluded, and `traffic` with the decisions."""
    counted_until = max(traffic.counted_until, visit_range.learned_until)
    screen = HourlyScreen(
        traffic.monitor,
        traffic.exclusions,
        monitored_until=visit_range.monitored_until,
        start=traffic.counted_until,
        end=counted_until,
    )
    is_newly_converted = visits["converted"] & ~visits["was_converted"]
    visits["is_late"] = is_newly_converted & (visits["visited_at"] < traffic.counted_until)
    visits = visits[~find_excluded_visits(screen, visits)]

    expiry = visit_range.learned_until - dt.timedelta(days=run.market.site.retention_days)
    retained = [exclusion for exclusion in traffic.exclusions if exclusion.end > expiry]
    exclusions = merge_exclusions([*retained, *screen.exclusions])
    # A burst of late conversions is recorded at the time of its visits.
    new_starts = [exclusion.start for exclusion in screen.exclusions]
    reported_since = min(traffic.counted_until, counted_until - _REPORTED_PERIOD, *new_starts)
    report_exclusions(run, exclusions, since=reported_since)
    return visits, replace(
        traffic,
        counted_until=counted_until,
        mapped_until=max(traffic.mapped_until, visit_range.end),
        monitor=screen.monitor,
        exclusions=tuple(exclusions),
    )


def _count_visits(
    run: Run, visits: pd.DataFrame, days: pd.DataFrame, before: TrafficState, after: TrafficState
) -> tuple[pd.DataFrame, TrafficState]:
    """Return `days` and `after` with the visits that are counted between the two states."""
    is_due = (visits["visited_at"] < after.counted_until).to_numpy()
    is_new = is_due & (visits["visited_at"] >= before.counted_until).to_numpy()
    converted = visits["converted"].to_numpy()
    is_converted = (is_new & converted) | visits["is_late"].to_numpy()
    estimate = totals.estimate_revenue(
        visits["amount"].to_numpy()[is_converted], before.recent_amounts
    )
    if estimate.rescaled_count:
        message = (
            f"Of the new amounts, {estimate.rescaled_count:,} are over {RESCALED_RATIO:.0f} times "
            "larger or smaller than usual, and are ignored. Has their unit or currency changed?"
        )
        run.add_diagnostic(Diagnostic("amounts_rescaled", "warning", message))
    revenue = np.zeros(len(visits))
    revenue[is_converted] = estimate.revenue
    increments = totals.compute_increments(visits, is_new, is_converted, revenue)
    days = totals.add_to_days(days, visits, increments, run.market.timezone)
    if before.monitor is None:  # The buckets also start from the visits that were counted earlier.
        increments = totals.compute_increments(visits, is_due, is_due & converted, revenue)
    bucket_totals = before.bucket_totals + totals.sum_by_bucket(visits, increments)
    return days, replace(after, bucket_totals=bucket_totals, recent_amounts=estimate.recent_amounts)


def _select_training_visits(
    visits: pd.DataFrame, visit_range: VisitRange, checkpoint: Checkpoint, traffic: TrafficState
) -> pd.DataFrame:
    times = visits["visited_at"]
    flags = {
        "has_arrived": times.between(traffic.mapped_until, visit_range.end, "left"),
        "is_due": times.between(checkpoint.counted_until, visit_range.learned_until, "left"),
        "is_late": visits["is_late"] & (times < checkpoint.counted_until),
    }
    is_used = flags["has_arrived"] | flags["is_due"] | flags["is_late"]
    return visits.assign(**flags).loc[is_used, [*VISITS.columns, "probability"]]


def _count_waiting(
    connection: Connection, market: str, counted_until: dt.datetime, seen_until: dt.datetime
) -> VisitTotals:
    parameters = {"market": market, "counted_until": counted_until, "seen_until": seen_until}
    return VisitTotals(*connection.execute(load_sql("site/waiting_visits"), parameters).one())


def _sum_days(days: pd.DataFrame) -> VisitTotals:
    visits, conversions, holdout_visits, holdout_conversions = days[COUNT_COLUMNS].sum().tolist()
    return VisitTotals(visits + holdout_visits, conversions + holdout_conversions)
