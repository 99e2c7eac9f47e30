"""Rebuilds experiments' current readouts from the published tables."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from sqlalchemy import Connection, RowMapping

from geoab_tasks.diagnostics import Diagnostic
from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.analysis.results import ALL_CELLS, DailyResult, LocationResult, Result
from geoab_tasks.experiments.analysis.segment_lift import SegmentResult
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.warehouse.statements import load_sql

Record = TypeVar("Record", Result, DailyResult, LocationResult, SegmentResult)


@dataclass(frozen=True)
class PublishedReadout:
    """`readout.experiment` has only the amendments and the stop that the run applied.

    The tables store neither `Readout.lead_in` nor `Result.decided_on`, so these are empty.
    """

    readout: Readout
    revision: int
    as_of: dt.date
    extraction_id: int | None
    started_at: dt.datetime  # of the run
    basis: dict[str, str]  # by metric, whether it is gross or net
    run_warnings: list[str]
    stored_caveats: list[str]

    def is_outdated(self, experiment: Experiment) -> bool:
        """Whether `experiment` has been amended or stopped since the run."""
        applied = self.readout.experiment
        is_amended = len(experiment.amendments) > len(applied.amendments)
        return is_amended or experiment.stopped_on != applied.stopped_on


def read_current_readouts(
    connection: Connection, market: str, experiments: Iterable[Experiment]
) -> dict[str, PublishedReadout]:
    """Return them by name, with their results alone. `read_readout_details` adds the rest."""
    rows_by_name: dict[str, list[RowMapping]] = {}
    for row in connection.execute(load_sql("experiments/current"), {"market": market}).mappings():
        rows_by_name.setdefault(row["experiment"], []).append(row)
    return {
        experiment.name: _build_published_readout(experiment, rows_by_name[experiment.name])
        for experiment in experiments
        if experiment.name in rows_by_name
    }


def read_readout_details(
    connection: Connection, market: str, published: PublishedReadout, location_names: dict[str, str]
) -> PublishedReadout:
    """Add the diagnostics, and the planned metric's days, locations and segments."""
    readout = published.readout
    keys = {
        "market": market,
        "experiment": readout.experiment.name,
        "revision": published.revision,
        "metric": readout.main.metric,
        "extraction_id": published.extraction_id,
    }

    def read_records(record_type: type[Record], table: str, order: str) -> tuple[Record, ...]:
        query = load_sql("experiments/revision_rows", table=table, order=order)
        rows = connection.execute(query, keys).mappings()
        return tuple(
            _to_record(record_type, row) for row in rows if row.get("cell", ALL_CELLS) == ALL_CELLS
        )

    main = replace(
        readout.main,
        days=read_records(DailyResult, "experiment_days", "date"),
        locations=read_records(LocationResult, "experiment_location_results", "location_id"),
    )
    diagnostic_rows = connection.execute(load_sql("experiments/diagnostics"), keys).mappings()
    diagnostics = tuple(_to_diagnostic(row, location_names) for row in diagnostic_rows)
    readout = replace(
        readout,
        experiment=_infer_period(readout.experiment, main.days),
        results=(main, *readout.results[1:]),
        segments=read_records(SegmentResult, "experiment_segment_results", "segment_id"),
        # Release 0.1.0 stored only the messages.
        diagnostics=diagnostics
        or tuple(Diagnostic("caveat", "warning", text) for text in published.stored_caveats),
        location_names=location_names,
    )
    return replace(published, readout=readout)


def format_failure_prefix(name: str) -> str:
    """Return how the run-level diagnostic `readout_failed` of this experiment begins."""
    return f"{name} cannot be read out. "


def read_failure(connection: Connection, market: str, name: str) -> str | None:
    """Return why the current run, which did publish, could not read this experiment."""
    keys = {"market": market, "prefix": format_failure_prefix(name)}
    message: str | None = connection.scalar(load_sql("experiments/failure"), keys)
    return message


def _build_published_readout(experiment: Experiment, rows: list[RowMapping]) -> PublishedReadout:
    """`rows` are those of sql/experiments/current.sql, the main result first."""
    run = rows[0]
    applied = replace(
        experiment,
        amendments=experiment.amendments[: run["amendment_count"]],
        stopped_on=experiment.stopped_on if run["is_stop_applied"] else None,
    )
    return PublishedReadout(
        Readout(applied, run["last_day"], tuple(map(_to_result, rows)), (), (), (), {}),
        revision=run["revision"],
        as_of=run["readout_as_of"],
        extraction_id=run["extraction_id"],
        started_at=run["started_at"],
        basis={row["metric"]: row["basis"] for row in rows},
        run_warnings=run["warnings"] or [],
        stored_caveats=run["caveats"],
    )


def _to_record(record_type: type[Record], row: Mapping[Any, Any]) -> Record:
    names = (field.name for field in fields(record_type))
    return record_type(**{name: row[name] for name in names if name in row})


def _to_result(row: RowMapping) -> Result:
    values: dict[str, Any] = {**row, "days": ()}
    if row["is_money"] is None:  # from a release that had only orders and revenue
        values["is_money"] = row["metric"] == "revenue"
        for suffix in "", "_low", "_high":
            values[f"cost_per_unit{suffix}"] = row[f"cost_per_order{suffix}"]
    return _to_record(Result, values)


def _to_diagnostic(row: RowMapping, location_names: dict[str, str]) -> Diagnostic:
    """The stored message begins with the locations and dates that `Diagnostic.describe` adds."""
    location_ids = tuple(row["location_ids"] or ())
    scope = Diagnostic(
        row["code"], row["severity"], "", location_ids, row["start_date"], row["end_date"]
    )
    return replace(scope, message=row["message"].removeprefix(scope.describe(location_names)))


def _infer_period(experiment: Experiment, days: tuple[DailyResult, ...]) -> Experiment:
    """The source may have changed between weekly and daily rows since the launch."""
    if len(days) < 2:
        return experiment
    is_weekly = len({day.date.weekday() for day in days}) == 1
    return replace(experiment, period_days=7 if is_weekly else 1)
