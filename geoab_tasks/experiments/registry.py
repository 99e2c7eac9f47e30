"""Registers, reads and stops a market's experiments. Its tables are append-only."""

import datetime as dt
import json
import shlex
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from sqlalchemy import Connection, Engine, Row, text

from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.periods import require_period_end
from geoab_tasks.geo.data.segment_ids import UNSEGMENTED
from geoab_tasks.geo.data.split import dump_split
from geoab_tasks.geo.design.experiment import DAY, Experiment, list_treated_periods
from geoab_tasks.geo.pipeline.launched import read_experiments
from geoab_tasks.warehouse.copy import read_frame, write_frame
from geoab_tasks.warehouse.statements import acquire_lock, load_sql


class NotFoundError(DataError):
    """The market has no experiment or design of that name."""


class ConflictError(DataError):
    """Another launch, amendment, stop or readout prevents the change."""


@dataclass(frozen=True)
class LifecycleEvent:
    kind: Literal["launch", "stop", "cancellation"]
    author: str | None  # None in the rows of earlier releases
    recorded_at: dt.datetime
    reason: str | None
    last_day: dt.date | None  # of a stop


def read_experiment(connection: Connection, market: str, name: str) -> Experiment:
    """Raise NotFoundError if `market` has no experiment of this name."""
    by_name = {experiment.name: experiment for experiment in read_experiments(connection, market)}
    if name not in by_name:
        raise NotFoundError(
            f"The market {market} has an {describe_unknown_name('experiment', name, by_name)}"
        )
    return by_name[name]


def read_lifecycle_events(connection: Connection, market: str, name: str) -> list[LifecycleEvent]:
    """Return the experiment's launch, then any stop and cancellation."""
    query = load_sql("experiments/lifecycle_events")
    rows = connection.execute(query, {"market": market, "name": name}).mappings()
    return [LifecycleEvent(**row) for row in rows]


def find_withdrawal_notice(connection: Connection, market: str, design_id: str) -> str | None:
    """Return a sentence if the design comes only from a withdrawn geo run."""
    query = load_sql("experiments/design_withdrawal")
    row = connection.execute(query, {"market": market, "design_id": design_id}).one_or_none()
    if row is None:
        return None
    return (
        f"The design comes from the geo run as of {row.as_of}, which {row.author} withdrew: "
        f"{row.reason.rstrip('.')}."
    )


def require_design(connection: Connection, market: str, design_id: str) -> None:
    query = text("select design_id from geoab.geo_designs where market = :m order by as_of desc")
    design_ids = connection.scalars(query, {"m": market}).all()
    if design_id not in design_ids:
        # No suggestion: a similar id is an unrelated split.
        newest = (
            format_list(design_ids, keep_order=True)
            or f"none; run its geo DAG (`geoab run geo --market {market}`)"
        )
        raise NotFoundError(
            f"The market {market} has no design {design_id!r}. Its newest: {newest}."
        )


def read_arm_locations(
    connection: Connection, market: str, name: str, *, of_design: bool = False
) -> pd.DataFrame:
    """Return location_id, name, latitude, longitude, arm, cell and start_date.

    With `of_design`, `name` is a design's id.
    """
    query = load_sql("experiments/locations", of_design=of_design)
    return read_frame(connection, query, market=market, name=name).astype({"cell": "Int64"})


def read_seen_through(connection: Connection, market: str, name: str) -> dt.date | None:
    """Return the last day that any readout has counted."""
    day: dt.date | None = _read_readout_days(connection, market, name).seen_through
    return day


def require_unused_name(name: str, others: list[Experiment]) -> None:
    if any(other.name == name for other in others):
        raise ConflictError(
            f"The experiment {name} is already launched, and a launch is permanent. "
            "Choose another name."
        )


def reject_conflicts(experiment: Experiment, others: list[Experiment]) -> None:
    """Raise ConflictError if one of `others` has the same name, or shares a location and a day."""
    require_unused_name(experiment.name, others)
    for other in others:
        if shared_ids := experiment.list_conflicting_locations(other):
            raise ConflictError(
                f"The experiment {other.name} uses {len(shared_ids):,} of these locations from "
                f"{other.start} to {other.final_day}: {format_list(shared_ids)}. Choose other "
                "dates or locations, or stop that experiment "
                f"(`geoab experiment stop {shlex.quote(other.name)}`)."
            )


def register_experiment(
    store: Engine, market: str, experiment: Experiment, arms: pd.DataFrame, author: str | None
) -> None:
    """Freeze the plan, the customers' segments and `arms` (as from `read_arm_locations`)."""
    split, keys = experiment.split, {"market": market, "experiment": experiment.name}
    plan = {
        "design_id": experiment.design_id,
        "start_date": experiment.start,
        "end_date": experiment.planned_end,
        "cooldown_days": experiment.cooldown_days,
        "channel": experiment.channel,
        "test_type": experiment.test_type,
        "metric": split.metric,
        "method": experiment.method,
        "alpha": split.alpha,
        "alternative": split.alternative,
        "period_days": experiment.period_days,
        "group_by": split.group_by,
        "exposed_starts": json.dumps(experiment.exposed_starts, default=str),
        "metric_definition": experiment.metric_definition,
        "history_days": experiment.history_days,
        "mde": split.mde,
        "forced_despite": experiment.forced_despite,
        "segments_as_of": experiment.segments_as_of,
        "split": dump_split(split),
        "author": author,
    }
    with store.begin() as connection:
        acquire_lock(connection, "readout", market)
        others = read_experiments(connection, market)
        reject_conflicts(experiment, others)
        if list_treated_periods(experiment.start, others) != split.treated:
            raise ConflictError("An earlier experiment has just changed. Launch this one again.")
        write_frame(connection, "geoab", "experiments", pd.DataFrame([keys | plan]))
        write_frame(connection, "geoab", "experiment_locations", arms.assign(**keys))
        if experiment.segments_as_of:
            acquire_lock(connection, "segments", market)  # so that names and members are of one run
            acquire_lock(connection, "erase", shared=True)  # so that an erasure finds these copies
            values = keys | plan | {"unsegmented": UNSEGMENTED}
            connection.execute(load_sql("experiments/freeze_segments"), values)


def stop_experiment(
    store: Engine,
    market: str,
    name: str,
    *,
    last_day: dt.date | None,
    reason: str | None = None,
    author: str | None = None,
) -> Experiment:
    """Record that the treatment ends after `last_day`; with None, that it never ran.

    An exact repeat of a recorded stop changes nothing.
    """
    keys, values = {"market": market, "experiment": name}, (last_day, reason, author)
    with store.begin() as connection:
        acquire_lock(connection, "readout", market)
        experiment = read_experiment(connection, market, name)
        _, *stops = read_lifecycle_events(connection, market, name)
        if any((stop.last_day, stop.reason, stop.author) == values for stop in stops):
            return experiment
        if experiment.is_cancelled:
            raise ConflictError(f"{name} has been cancelled already.")
        if last_day is not None:
            _validate_last_day(connection, market, experiment, last_day)
        row = keys | {"is_cancelled": last_day is None, "last_day": last_day, "reason": reason}
        row |= {"author": author}
        write_frame(connection, "geoab", "experiment_stops", pd.DataFrame([row]))
        return read_experiment(connection, market, name)


def list_possible_last_days(
    connection: Connection, market: str, experiment: Experiment
) -> list[dt.date]:
    """Return the values of `last_day` that `stop_experiment` accepts, in ascending order."""
    if experiment.is_cancelled or experiment.stopped_on:
        return []
    final_through = _read_readout_days(connection, market, experiment.name).final_through
    day_count, period_days = (
        (experiment.scheduled_end - experiment.start).days,
        experiment.period_days,
    )
    days = (experiment.start + day * DAY for day in range(period_days - 1, day_count, period_days))
    return [
        day
        for day in days
        if not final_through or day + experiment.cooldown_days * DAY >= final_through
    ]


def _validate_last_day(
    connection: Connection, market: str, experiment: Experiment, last_day: dt.date
) -> None:
    name = experiment.name
    if experiment.stopped_on:
        raise ConflictError(f"{name} has been stopped already, after {experiment.stopped_on}.")
    if last_day < experiment.start:
        raise DataError(
            f"--last-day is {last_day}, but {name} starts on {experiment.start}. If it never ran, "
            "use --cancel."
        )
    if last_day >= experiment.scheduled_end:
        raise DataError(
            f"{name} is scheduled to end on {experiment.scheduled_end}, so --last-day must be "
            "before that. If it never ran, use --cancel."
        )
    require_period_end(last_day, "--last-day", experiment.start, experiment.period_days)
    if last_day not in list_possible_last_days(connection, market, experiment):
        raise ConflictError(f"{name} has a final readout, so its dates can no longer change.")


def _read_readout_days(connection: Connection, market: str, name: str) -> Row[Any]:
    query = load_sql("experiments/readout_days")
    return connection.execute(query, {"market": market, "name": name}).one()
