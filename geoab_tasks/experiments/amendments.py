"""Validates amendments, and appends them to a launched experiment."""

import datetime as dt
import json
from collections.abc import Iterable
from dataclasses import asdict, replace

import pandas as pd
from sqlalchemy import Connection, Engine

from geoab_tasks.config.design import MAX_TEST_DAYS
from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.experiments import registry
from geoab_tasks.experiments.analysis.blocking_codes import IS_EXCLUDABLE
from geoab_tasks.geo.data.periods import get_period_name, require_whole_periods
from geoab_tasks.geo.data.split import ALL_LOCATIONS, Exclusion
from geoab_tasks.geo.design.experiment import Amendment, Experiment
from geoab_tasks.geo.pipeline.launched import read_experiments
from geoab_tasks.warehouse.copy import write_frame
from geoab_tasks.warehouse.statements import acquire_lock


def parse_exclusion(argument: str) -> Exclusion:
    """Read LOCATION_ID:FROM:TO. The id may contain colons."""
    try:
        location_id, start, end = argument.rsplit(":", 2)
        return Exclusion(location_id, dt.date.fromisoformat(start), dt.date.fromisoformat(end))
    except ValueError:
        raise DataError(
            f"--exclude is {argument!r}; expected LOCATION_ID:FROM:TO, such as "
            f"'{ALL_LOCATIONS}:2026-12-24:2026-12-26', where {ALL_LOCATIONS} is every location."
        ) from None


def format_exclusion(exclusion: Exclusion) -> str:
    """The inverse of `parse_exclusion`."""
    return f"{exclusion.location_id}:{exclusion.start}:{exclusion.end}"


def group_exclusions(exclusions: Iterable[Exclusion]) -> dict[tuple[dt.date, dt.date], list[str]]:
    """Return the location ids by first and last day."""
    groups: dict[tuple[dt.date, dt.date], list[str]] = {}
    for exclusion in exclusions:
        groups.setdefault((exclusion.start, exclusion.end), []).append(exclusion.location_id)
    return groups


def amend_experiment(
    store: Engine, market: str, name: str, amendment: Amendment, *, number: int | None = None
) -> Experiment:
    """Validate and append `amendment`, recording the last day that any readout had shown.

    With `number`, `amendment` is from `preview_amendment`. A repeated call then changes nothing,
    and ConflictError is raised if an amendment or a readout has come since the preview.
    """
    with store.begin() as connection:
        acquire_lock(connection, "readout", market)
        experiment = registry.read_experiment(connection, market, name)
        if number and _has_amendment(experiment, number, amendment):
            return experiment
        amended = preview_amendment(connection, market, name, amendment, number=number)
        added = amended.amendments[-1]
        if number and added.seen_through != amendment.seen_through:
            raise registry.ConflictError(
                f"A readout of {name} has been published since your review, which changes what the "
                "amendment does. Review it again."
            )
        row = {
            "market": market,
            "experiment": name,
            "amendment": len(amended.amendments),
            "reason": added.reason,
            "author": added.author,
            "exclusions": json.dumps(list(map(asdict, added.exclusions)), default=str),
            "extend_days": added.extend_days,
            "accepted_codes": json.dumps(added.accepted_codes),
            "seen_through": added.seen_through,
        }
        write_frame(connection, "geoab", "experiment_amendments", pd.DataFrame([row]))
        return registry.read_experiment(connection, market, name)


def preview_amendment(
    connection: Connection, market: str, name: str, amendment: Amendment, *, number: int | None
) -> Experiment:
    """Validate `amendment`, and return the experiment as it would be with it. Write nothing.

    Raises ConflictError if `number`, which counts from 1, is not that of the next amendment.
    """
    experiment = registry.read_experiment(connection, market, name)
    if number and number != len(experiment.amendments) + 1:
        raise registry.ConflictError(
            f"{name} has been amended since you opened this form. Check that your amendment is "
            "still needed, and review it again."
        )
    seen_through = registry.read_seen_through(connection, market, name)
    amendment = replace(amendment, reason=amendment.reason.strip(), seen_through=seen_through)
    amended = replace(experiment, amendments=(*experiment.amendments, amendment))
    _validate_amendment(amended, amendment)
    if amendment.extend_days:
        others = [other for other in read_experiments(connection, market) if other.name != name]
        registry.reject_conflicts(amended, others)
    return amended


def _has_amendment(experiment: Experiment, number: int, amendment: Amendment) -> bool:
    stored = experiment.amendments[number - 1 : number]
    return any(replace(earlier, amended_at=None) == amendment for earlier in stored)


def _validate_amendment(amended: Experiment, amendment: Amendment) -> None:
    name = amended.name
    if amended.is_cancelled:
        raise registry.ConflictError(f"{name} has been cancelled, and has no readout to amend.")
    if not amendment.reason.strip():
        raise DataError("--reason is blank; an amendment is kept with its reason.")
    if not (amendment.exclusions or amendment.extend_days or amendment.accepted_codes):
        raise DataError("The amendment changes nothing. Use --exclude, --extend-days or --accept.")
    for code in amendment.accepted_codes:
        if code not in IS_EXCLUDABLE:
            raise DataError(
                f"--accept has an {describe_unknown_name('blocking code', code, IS_EXCLUDABLE)}"
            )
    if amendment.extend_days and amended.stopped_on:
        raise registry.ConflictError(
            f"{name} was stopped after {amended.stopped_on}, and cannot be extended."
        )
    day_count = amended.split.duration_days + amended.cooldown_days
    day_count += sum(earlier.extend_days for earlier in amended.amendments)
    if amendment.extend_days < 0 or day_count > MAX_TEST_DAYS:
        raise DataError(
            f"--extend-days is {amendment.extend_days}; it must be positive, and keep the test and "
            f"its cooldown within {MAX_TEST_DAYS} days."
        )
    require_whole_periods(amendment.extend_days, "--extend-days", amended.period_days)
    location_ids = dict.fromkeys([*amended.split.locations, ALL_LOCATIONS])
    for exclusion in amendment.exclusions:
        if exclusion.location_id not in location_ids:
            description = describe_unknown_name("location id", exclusion.location_id, location_ids)
            raise DataError(f"--exclude has an {description}")
        is_outside = exclusion.end < amended.history_start or exclusion.start > amended.final_day
        if exclusion.start > exclusion.end or is_outside:
            raise DataError(
                f"--exclude runs from {exclusion.start} to {exclusion.end}, which holds no day "
                f"that {name} reads: {amended.history_start} to {amended.final_day}."
            )
    _require_counted_days(amended)


def _require_counted_days(amended: Experiment) -> None:
    """An amendment cannot be undone, so it must leave a day on which both arms count."""
    split = amended.split
    is_counted = amended.mask_counted(pd.date_range(amended.start, amended.end), split.locations)
    has_test, has_control = (
        is_counted[list(arm)].any(axis=1) for arm in (split.test_locations, split.control_locations)
    )
    if not (has_test & has_control).any():
        period_name = get_period_name(amended.period_days)
        raise DataError(f"With these exclusions, no {period_name} of {amended.name} has both arms.")
