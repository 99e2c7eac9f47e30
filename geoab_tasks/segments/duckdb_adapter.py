"""Runs the warehouse's aggregation queries on bookings in memory, with DuckDB."""

import datetime as dt
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from geoab_tasks.config.segments import MAX_CATEGORIES, FeatureRules
from geoab_tasks.config.validation import Validation
from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.segments.features.aggregation import BookingAggregator
from geoab_tasks.segments.features.outlier_rules import MAX_AMOUNT
from geoab_tasks.warehouse.extract_queries import build_input_condition
from geoab_tasks.warehouse.statements import render_sql
from geoab_tasks.warehouse.translate import translate
from geoab_tasks.window import Window

_REQUIRED_COLUMNS = ["user_id", "booked_at"]
_OPTIONAL_COLUMNS = ["amount", "cancelled_at", "refunded_amount", "refunded_at"]
_MAX_BAD_ROW_SHARE = Validation().max_bad_row_share


def create_frame_aggregator(
    bookings: pd.DataFrame,
    categories: Sequence[str],
    *,
    as_of: dt.date | str,
    timezone: str | None,
    rules: FeatureRules,
) -> BookingAggregator:
    """Validate `bookings`, and return an aggregator over them. See `fit_segments` for arguments.

    Raises:
        DataError: A column is missing or has invalid values, or `booking_id` has duplicates.
    """
    if isinstance(categories, str) or len(categories) > MAX_CATEGORIES:
        raise DataError(
            f"categories must be a list of at most {MAX_CATEGORIES} column names; "
            f"got {categories!r}."
        )
    for name in (*_REQUIRED_COLUMNS, *categories):
        if name not in bookings:
            description = describe_unknown_name("column", name, map(str, bookings))
            raise DataError(f"bookings: {description}")
    if "amount" not in bookings:
        _reject_misnamed_amount(bookings, categories)
    category_columns = {name: f"extra_{index}" for index, name in enumerate(categories)}
    table = _build_input_table(bookings, category_columns, timezone)
    # The table holds local times labeled as UTC, so the window is in UTC too.
    if timezone:
        local_date = Window.from_as_of(as_of, timezone).date
    else:
        local_date = Window.from_as_of(str(as_of)[:10], "UTC").date
    window = Window.from_as_of(local_date, "UTC")
    return BookingAggregator(partial(run_query, table, "UTC"), category_columns, window, rules)


def _reject_misnamed_amount(bookings: pd.DataFrame, categories: Sequence[str]) -> None:
    """Without this, a column such as `Amount` would silently give a result without amounts."""
    for name in map(str, bookings):
        if "amount" in name.lower() and name not in categories:
            raise DataError(
                f"bookings has no column 'amount', but has {name!r}. Rename that column to "
                "'amount', or drop it to proceed without amounts."
            )


def run_query(
    table: pa.Table, timezone: str, name: str, variables: dict[str, Any], parameters: dict[str, Any]
) -> pd.DataFrame:
    """Run sql/extract/NAME.sql on `table`, which has the columns of the bookings input."""
    postgres_sql = render_sql(
        f"extract/{name}", scan_input=_scan_input, is_postgres=False, **variables
    )
    sql, parameter_names = _translate_query(postgres_sql)
    parameters = parameters | {"timezone": timezone}
    used_parameters = {key: value for key, value in parameters.items() if key in parameter_names}
    with _get_database(os.getpid()).cursor() as connection:
        connection.register("input_bookings", table)
        rows = connection.sql(sql, params=used_parameters).to_arrow_table()
    return rows.to_pandas(date_as_object=False)


@cache
def _get_database(process_id: int) -> duckdb.DuckDBPyConnection:
    """Return an empty database, which is slow to create. A forked process needs its own."""
    return duckdb.connect()


@lru_cache(maxsize=32)
def _translate_query(postgres_sql: str) -> tuple[str, set[str]]:
    """Return the DuckDB SQL, which does not depend on the values, and its parameter names."""
    sql, parameters = translate(postgres_sql, "duckdb", defaultdict(lambda: None))
    return sql, set(parameters)


def _scan_input(name: str, *bounds: Any, **options: Any) -> str:
    condition = build_input_condition(name, *bounds, **options)
    return f"(select * from input_{name} where {condition}) as scanned"


def _build_input_table(
    bookings: pd.DataFrame, category_columns: dict[str, str], timezone: str | None
) -> pa.Table:
    """Convert `bookings` to the columns and types of `input_bookings`."""
    booked_at = _parse_timestamps(bookings["booked_at"])
    if missing_count := booked_at.isna().sum():
        raise DataError(f"booked_at is missing in {missing_count:,} of {len(bookings):,} rows.")
    zone = timezone or booked_at.dt.tz
    optional = bookings.filter(_OPTIONAL_COLUMNS).reindex(columns=_OPTIONAL_COLUMNS)
    amounts = _parse_amounts(optional["amount"])
    if "booking_id" in bookings:
        _require_unique_ids(bookings["booking_id"], booked_at, amounts)
    return pa.table(
        {
            "user_id": _to_text(bookings["user_id"]),
            "booked_at": _to_local_time(booked_at, zone),
            "cancelled_at": _to_local_time(_parse_timestamps(optional["cancelled_at"]), zone),
            "amount": amounts,
            "refunded_amount": _parse_amounts(optional["refunded_amount"]),
            "refunded_at": _to_local_time(_parse_timestamps(optional["refunded_at"]), zone),
            **{column: _to_text(bookings[name]) for name, column in category_columns.items()},
        }
    )


def _require_unique_ids(booking_ids: pd.Series, booked_at: pd.Series, amounts: pd.Series) -> None:
    """A refund may share its booking's id. It is a duplicate only of an identical refund."""
    is_refund = amounts < 0
    keys = pd.concat([booking_ids, booked_at.where(is_refund), amounts.where(is_refund)], axis=1)
    if duplicate_count := (keys.duplicated() & booking_ids.notna()).sum():
        raise DataError(
            f"booking_id is duplicated in {duplicate_count:,} of {len(keys):,} rows. Provide one "
            "row per booking: drop the duplicates, or sum the amounts of each booking's lines."
        )


def _parse_timestamps(values: pd.Series) -> pd.Series:
    try:
        if pd.api.types.is_numeric_dtype(values) and values.notna().any():
            raise TypeError("a numeric timestamp has no known unit")
        return pd.to_datetime(values, format="ISO8601")
    except (ValueError, TypeError):
        raise DataError(
            f"{values.name} (dtype {values.dtype}) must hold timestamps in one time zone, or ISO "
            "8601 text such as 2026-03-02 18:30. Convert it with pandas.to_datetime."
        ) from None


def _to_local_time(timestamps: pd.Series, zone: dt.tzinfo | str | None) -> pd.Series:
    """Return local times labeled as UTC, in which no hour is skipped or ambiguous."""
    if timestamps.dt.tz is not None:
        timestamps = timestamps.dt.tz_convert(zone or timestamps.dt.tz).dt.tz_localize(None)
    return timestamps.dt.as_unit("us").dt.tz_localize("UTC")


def _parse_amounts(values: pd.Series) -> pd.Series:
    amounts = pd.to_numeric(values, errors="coerce").astype(float)
    is_invalid = values.notna() & amounts.isna()
    # A few infinite values are outliers, which the screening excludes.
    if (is_extreme := amounts.abs() > MAX_AMOUNT).sum() > _MAX_BAD_ROW_SHARE * len(amounts):
        is_invalid |= is_extreme
    if is_invalid.any():
        raise DataError(
            f"{values.name} must be a number of at most {MAX_AMOUNT:.0e} in magnitude; "
            f"{is_invalid.sum():,} rows have other values, such as {values[is_invalid].iloc[0]!r}."
        )
    return amounts


def _to_text(values: pd.Series) -> pd.Series:
    """Convert 17850.0 to "17850": pandas reads an integer column with blanks as floats."""
    if pd.api.types.is_float_dtype(values):
        values = values.convert_dtypes()
    return values.astype("str")
