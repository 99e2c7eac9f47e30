"""Reads a pipeline's attempts with their outcomes, and its data health."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from zoneinfo import ZoneInfo

import pandas as pd
from sqlalchemy import Connection, Row

from geoab_tasks.config import Market, Pipeline
from geoab_tasks.runs.run import RunKind
from geoab_tasks.warehouse.copy import read_frame
from geoab_tasks.warehouse.statements import load_sql

Outcome = Literal["withdrawn", "current", "published", "invalid", "replaced", "unpublished"]


@dataclass(frozen=True)
class Attempt:
    """One extraction, and what became of it."""

    extraction_id: int
    pipeline: RunKind
    market: str
    as_of: dt.date
    cutoff: dt.datetime
    started_at: dt.datetime
    airflow_run_id: str | None
    is_valid: bool | None
    published_at: dt.datetime | None
    is_current: bool
    has_report: bool
    published_id: int | None  # of another extraction that is published for the same date
    withdrawn_at: dt.datetime | None
    withdrawn_by: str | None
    withdrawal_reason: str | None
    working_as_of: dt.date | None  # if `as_of` caused the failure, the latest date that passes

    @property
    def outcome(self) -> Outcome:
        if self.withdrawn_at:
            return "withdrawn"
        if self.published_at:
            return "current" if self.is_current else "published"
        if self.is_valid is False:
            return "invalid"
        is_replaced = self.is_valid and (self.published_id or 0) > self.extraction_id
        return "replaced" if is_replaced else "unpublished"

    def get_local_as_of(self, market: Market) -> dt.date:
        """Return the date or, for the site, the local time."""
        is_intraday = self.pipeline == "site"
        return self.cutoff.astimezone(ZoneInfo(market.timezone)) if is_intraday else self.as_of


@dataclass(frozen=True, eq=False)
class Health:
    """A failure stands beside the current run's findings, and never in their place."""

    current_run: Attempt | None
    checks: pd.DataFrame  # of the current run
    diagnostics: Sequence[Row[Any]]  # the current warnings and blocking ones
    failure: Attempt | None
    failed_checks: pd.DataFrame  # of `failure`


def find_attempt(connection: Connection, extraction_id: int) -> Attempt | None:
    return _find_attempt(connection, "attempt", extraction_id=extraction_id)


def find_latest_attempt_of_run(
    connection: Connection, pipeline: Pipeline, market: str, airflow_run_id: str
) -> Attempt | None:
    values = {"pipeline": pipeline, "market": market, "run_id": airflow_run_id}
    return _find_attempt(connection, "attempt_of_run", **values)


def find_current_run(connection: Connection, pipeline: RunKind, market: str) -> Attempt | None:
    return _find_attempt(connection, "current", pipeline=pipeline, market=market)


def find_current_run_without(connection: Connection, run: Attempt) -> Attempt | None:
    """Return the run that would be current if `run` were withdrawn."""
    return _find_attempt(connection, "previous", **vars(run))


def list_attempts(
    connection: Connection, pipeline: Pipeline, market: str, limit: int, before: int | None = None
) -> list[Attempt]:
    """Return the latest attempts, or those whose extraction id is below `before`."""
    values = {"pipeline": pipeline, "market": market, "limit": limit, "before": before}
    rows = connection.execute(load_sql("overview/history"), values).mappings()
    return [Attempt(**row) for row in rows]


def read_checks(connection: Connection, attempt: Attempt | None) -> pd.DataFrame:
    extraction_id = attempt and attempt.extraction_id
    checks = read_frame(
        connection, load_sql("runs/validation_results"), extraction_id=extraction_id
    )
    return checks.astype({"passed": bool})


def read_failed_checks(connection: Connection, attempt: Attempt | None) -> pd.DataFrame:
    """Return the checks that stopped `attempt`."""
    checks = read_checks(connection, attempt)
    return checks[~checks["passed"] & (checks["severity"] == "fail")]


def read_health(
    connection: Connection, pipeline: Pipeline, market: str, resolved_at: dt.datetime | None = None
) -> Health:
    """Failures that started before `resolved_at` are left out."""
    keys = {"pipeline": pipeline, "market": market}
    current_run = find_current_run(connection, pipeline, market)
    failure = _find_attempt(connection, "unresolved_failure", resolved_at=resolved_at, **keys)
    return Health(
        current_run,
        read_checks(connection, current_run),
        connection.execute(load_sql("overview/diagnostics"), keys).all(),
        failure,
        read_failed_checks(connection, failure),
    )


def _find_attempt(connection: Connection, query_name: str, **values: object) -> Attempt | None:
    row = connection.execute(load_sql(f"overview/{query_name}"), values).mappings().one_or_none()
    return Attempt(**row) if row else None
