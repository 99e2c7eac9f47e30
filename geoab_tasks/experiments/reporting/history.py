"""An experiment's history: its launch, amendments, stops, revisions and withdrawn readouts."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from geoab_tasks.experiments.registry import LifecycleEvent, read_lifecycle_events
from geoab_tasks.experiments.reporting.commands import describe_amendment
from geoab_tasks.formatting import format_change, format_day, format_list
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.warehouse.statements import load_sql

_NEW_DAYS = "New days of data"


@dataclass(frozen=True)
class HistoryEvent:
    time: dt.datetime
    title: str
    detail: str
    reason: str | None
    author: str | None
    is_revision: bool = False
    airflow_run_id: str | None = None  # of a revision, whose author is that run's
    is_routine: bool = False  # an interim revision that only adds days


def read_history(
    connection: Connection, market: str, experiment: Experiment, location_names: dict[str, str]
) -> list[HistoryEvent]:
    """Return the events, the newest first."""
    keys = {"market": market, "experiment": experiment.name}
    lifecycle_events = read_lifecycle_events(connection, market, experiment.name)
    withdrawals = connection.execute(load_sql("experiments/history_withdrawals"), keys).all()
    revisions = connection.execute(load_sql("experiments/history_revisions"), keys).all()
    events = [
        *(_describe_lifecycle_event(event, experiment) for event in lifecycle_events),
        *map(_describe_withdrawal, withdrawals),
        *list_amendment_events(experiment, location_names),
        *_iterate_revision_events(revisions),
    ]
    return sorted(events, key=lambda event: event.time, reverse=True)


def list_amendment_events(
    experiment: Experiment, location_names: dict[str, str]
) -> list[HistoryEvent]:
    events = []
    for number, amendment in enumerate(experiment.amendments, 1):
        assert amendment.amended_at is not None
        timing = (
            f"After a look at the days to {format_day(amendment.seen_through)}"
            if amendment.seen_through
            else "Before any look"
        )
        detail = f"It {describe_amendment(amendment, location_names)}. {timing}."
        title, reason = f"Amendment {number}", amendment.reason
        events.append(HistoryEvent(amendment.amended_at, title, detail, reason, amendment.author))
    return events


def _describe_lifecycle_event(event: LifecycleEvent, experiment: Experiment) -> HistoryEvent:
    dates = f"{format_day(experiment.start)} to {format_day(experiment.planned_end)}"
    title, detail = {
        "launch": ("Launched", f"For {dates}."),
        "stop": ("Stopped", f"Its last day is {format_day(event.last_day)}."),
        "cancellation": ("Cancelled", "It never ran."),
    }[event.kind]
    return HistoryEvent(event.recorded_at, title, detail, event.reason, event.author)


def _describe_withdrawal(row: Row[Any]) -> HistoryEvent:
    detail = f"The run for {format_day(row.as_of)} no longer counts."
    return HistoryEvent(row.withdrawn_at, "Readout withdrawn", detail, row.reason, row.author)


def _iterate_revision_events(revisions: Sequence[Row[Any]]) -> Iterator[HistoryEvent]:
    for previous, revision in zip([None, *revisions], revisions, strict=False):
        lift = f", lift {format_change(revision.lift)}" * (revision.verdict != "withheld")
        detail = (
            f"{'Final' if revision.is_final else 'Interim'}, to {format_day(revision.last_day)}: "
            f"{revision.verdict}{lift}."
        )
        reason = _explain_revision(revision, previous)
        is_routine = (
            previous is not None
            and (reason, revision.verdict) == (_NEW_DAYS, previous.verdict)
            and not revision.is_final
            and revision is not revisions[-1]
        )
        yield HistoryEvent(
            revision.published_at,
            f"Revision {revision.revision}",
            detail,
            reason,
            author=None,
            is_revision=True,
            airflow_run_id=revision.airflow_run_id,
            is_routine=is_routine,
        )


def _explain_revision(revision: Row[Any], previous: Row[Any] | None) -> str:
    if previous is None:
        return "The first readout"
    if numbers := range(previous.amendment_count + 1, revision.amendment_count + 1):
        noun = "amendments" if len(numbers) > 1 else "amendment"
        return f"Applies {noun} {format_list(numbers, keep_order=True)}"
    if revision.is_after_stop and not previous.is_after_stop:
        return "Applies the stop"
    if revision.analysis_version > previous.analysis_version:
        return "A release corrected the method"
    if revision.last_day != previous.last_day:
        return _NEW_DAYS if revision.last_day > previous.last_day else "A run for an earlier date"
    return "The data or the settings changed"
