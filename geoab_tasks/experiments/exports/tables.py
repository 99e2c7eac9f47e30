"""Published results, for a CRM or any tool that reads Parquet."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, Row

from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.experiments.exports.files import ExportResult, write_csv, write_table
from geoab_tasks.formatting import format_count
from geoab_tasks.segments.reporting.outlook import NO_SEGMENT
from geoab_tasks.segments.value.model import VALUE_TIERS
from geoab_tasks.warehouse.copy import read_frame, read_table
from geoab_tasks.warehouse.statements import load_sql

_ROWS_PER_PART = 100_000


@dataclass(frozen=True)
class CustomerFilter:
    """Selects the customers who match every field that is set, by any of its values."""

    segments: tuple[str, ...] = ()  # ids, or "none" for customers with a value but no segment
    tiers: tuple[str, ...] = ()
    is_at_risk: bool = False

    @property
    def file_name(self) -> str:
        """The default file name, which differs between filters."""
        values = [*sorted(set(self.segments)), *sorted(set(self.tiers))]
        return "-".join(["segments", *values, *["at-risk"] * self.is_at_risk]) + ".csv"


def export_segments(
    store: Engine, market: str, path: Path, customer_filter: CustomerFilter | None = None
) -> ExportResult:
    """Write the current run's customers with their segments and value scores."""
    customer_filter = customer_filter or CustomerFilter()
    with store.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")
        run = connection.execute(load_sql("exports/segments_run"), {"market": market}).first()
        if run is None:
            raise DataError(
                f"{market} has no segments yet. Run `geoab run segments --market {market}`."
            )
        _validate_filter(customer_filter, run, market)
        rows = read_frame(
            connection,
            load_sql("exports/segments", filter=customer_filter),
            market=market,
            as_of=run.as_of,
            segments=list(customer_filter.segments),
            tiers=list(customer_filter.tiers),
            no_segment=NO_SEGMENT,
        )
    notes = [f"These are the customers of the latest run, with as_of={run.as_of}."]
    if not customer_filter.segments and (omitted_count := rows["segment_id"].isna().sum()):
        rows = rows.dropna(subset="segment_id")
        notes.append(
            f"Left out {format_count(omitted_count, 'customer')} with a value but no segment. "
            f"`--segment {NO_SEGMENT}` lists them."
        )
    if run.horizon_days is None:
        notes.append(f"The score columns are empty. {_describe_missing_forecast(run, market)}")
    # A header alone still replaces an earlier export, whose customers no longer match.
    starts = range(0, max(len(rows), 1), _ROWS_PER_PART)
    parts = (rows.iloc[start : start + _ROWS_PER_PART] for start in starts)
    write_csv(path, (part.assign(horizon_days=run.horizon_days) for part in parts), private=True)
    notes.append(
        "No customer matches, so the file has only a header."
        if rows.empty
        else "`geoab erase` cannot reach this file. Delete it once the CRM has it."
    )
    return ExportResult((path,), format_count(len(rows), "customer"), tuple(notes))


def _validate_filter(customer_filter: CustomerFilter, run: Row[Any], market: str) -> None:
    for option, values, valid_values in (
        ("--segment", customer_filter.segments, [*run.segment_ids, NO_SEGMENT]),
        ("--tier", customer_filter.tiers, VALUE_TIERS),
    ):
        for value in values:
            if value not in valid_values:
                raise DataError(
                    f"{option} is {value!r}; expected one of {', '.join(valid_values)}."
                )
    value_options = {
        "--tier": customer_filter.tiers,
        "--at-risk": customer_filter.is_at_risk,
        f"--segment {NO_SEGMENT}": NO_SEGMENT in customer_filter.segments,
    }
    for option, is_given in value_options.items():
        if is_given and run.horizon_days is None:
            raise DataError(f"{option} needs scores. {_describe_missing_forecast(run, market)}")


def _describe_missing_forecast(run: Row[Any], market: str) -> str:
    return run.no_forecast_reason or (
        f"There is no value forecast: an earlier release published the run of {run.as_of}. "
        f"Run `geoab run segments --market {market}`."
    )


def export_table(
    store: Engine, market: str, table: str, path: Path, *, as_of: dt.date | None = None
) -> ExportResult:
    """The market's rows, read one run at a time so that a long history fits in memory."""
    with store.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")
        columns = {row.name: row.columns for row in connection.execute(load_sql("exports/tables"))}
        if table not in columns:
            raise DataError(f"There is an {describe_unknown_name('table', table, columns)}")
        has_runs, has_users = ("as_of" in columns[table]), ("user_id" in columns[table])
        if as_of and not has_runs:
            raise DataError(f"{table} has no as_of column, so leave out --as-of.")
        keys = {"market": market, "day": as_of}
        quoted = connection.dialect.identifier_preparer.quote(table)
        runs = []
        if has_runs:
            runs = list(connection.scalars(load_sql("exports/table_runs", table=quoted), keys))
        query = load_sql("exports/table_rows", table=quoted, has_runs=has_runs)
        parts = (read_table(connection, query, **keys, as_of=run) for run in runs or [None])
        row_count = write_table(path, parts, private=has_users)
    return ExportResult((path,), format_count(row_count, "row"))
