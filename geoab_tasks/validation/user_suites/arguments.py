"""Converts an expectation's arguments to the types of its columns.

Engines coerce a value of another type in different ways, and pandas just finds it unequal. So each
value is converted here, or refused. No message quotes a value, which may name a person.
"""

import copy
import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from geoab_tasks.errors import ConfigError
from geoab_tasks.validation.user_suites.batch import SourceBatch
from geoab_tasks.validation.user_suites.files import UserExpectation, iterate_conditions
from geoab_tasks.validation.user_suites.numbers import to_decimal, to_number

# Patterns of expectation types.
CHECKS_TYPE = re.compile("of_type|type_list|type_to_be")
_NEEDS_SQL = re.compile("like_pattern")
_NEEDS_NUMBERS = re.compile("_(sum|mean|median|stdev|quantile|z_scores)_|outliers")
_HAS_VALUE_BOUNDS = re.compile("column_(values|min|max)_to_be_between")
_COMPARES_COLUMNS = re.compile("values_to_be_equal|greater_than_b|within_record")
_REQUIRES_MEMBERS = re.compile("contain_set|equal_set")

_NUMBER_TYPES = ("integer", "number")
_TIME_TYPES = ("date", "timestamp", "timestamp without a zone")
_ORDER_OPERATORS = ("<", "<=", ">", ">=")
_NUMBER_TEXT = re.compile(r"-?\d+(\.\d+)?")
_ALTERNATIVES = "Cast it in the source's `query`, or use UnexpectedRowsExpectation."


def adapt_expectation(expectation: UserExpectation, batch: SourceBatch) -> UserExpectation:
    """Respell its columns in place, and return a copy with the values and regexes for `batch`.

    Raises ConfigError if it cannot run there.
    """
    expectation.match_columns(batch.columns)
    _require_supported_columns(expectation, batch)
    kwargs = copy.deepcopy(expectation.kwargs)
    if _HAS_VALUE_BOUNDS.search(expectation.type):
        _convert_bounds(kwargs, batch)
    _convert_sets(expectation.type, kwargs, batch)
    for condition in iterate_conditions(kwargs.get("row_condition")):
        _convert_condition(condition, batch)
    if "regex" in kwargs:
        kwargs["regex"] = batch.convert_regex(kwargs["regex"])
    if "regex_list" in kwargs:
        kwargs["regex_list"] = [*map(batch.convert_regex, kwargs["regex_list"])]
    return replace(expectation, kwargs=kwargs)


def _require_supported_columns(expectation: UserExpectation, batch: SourceBatch) -> None:
    name, columns = expectation.type, expectation.columns
    if batch.connection is None and _NEEDS_SQL.search(name):
        raise ConfigError("LIKE patterns cannot run on this warehouse. Use a regex expectation.")
    if batch.connection and not batch.can_reflect_types and CHECKS_TYPE.search(name):
        raise ConfigError("Column types can be checked only in DuckDB, or in a Postgres `table`.")
    if _NEEDS_NUMBERS.search(name):
        for column in columns:
            if batch.columns[column] not in _NUMBER_TYPES:
                description = _describe_column(column, batch)
                raise ConfigError(f"it needs numbers, and {description}. {_ALTERNATIVES}")
    if _COMPARES_COLUMNS.search(name):
        _require_same_type(columns, batch)
    if _HAS_VALUE_BOUNDS.search(name) or "greater_than_b" in name:
        _require_ordered_type(columns[0], batch)


def _require_same_type(columns: Sequence[str], batch: SourceBatch) -> None:
    types = {batch.columns[column] for column in columns}
    if len(types) > 1 and not types.issubset(_NUMBER_TYPES):
        descriptions = ", ".join(_describe_column(column, batch) for column in columns)
        raise ConfigError(
            f"it compares columns of different types: {descriptions}. {_ALTERNATIVES}"
        )


def _require_ordered_type(column: str, batch: SourceBatch) -> None:
    if batch.columns[column] == "text":
        raise ConfigError(
            f"{_describe_column(column, batch)}, whose order depends on the database's collation. "
            f"{_ALTERNATIVES}"
        )


def _describe_column(column: str, batch: SourceBatch) -> str:
    return f"{column!r} has the type {batch.columns[column]}"


def _convert_bounds(kwargs: dict[str, Any], batch: SourceBatch) -> None:
    for side in "min", "max":
        key, round_up = f"{side}_value", (side == "min") != bool(kwargs.get(f"strict_{side}"))
        kwargs[key] = _convert_value(kwargs.get(key), kwargs["column"], key, batch, round_up)


def _convert_sets(expectation_type: str, kwargs: dict[str, Any], batch: SourceBatch) -> None:
    if values := kwargs.get("value_set"):
        if None in values and _REQUIRES_MEMBERS.search(expectation_type):
            raise ConfigError("value_set has null, which is never among the distinct values.")
        # In SQL, NOT IN is never true if the set has NULL, and a duplicate counts as missing.
        members = [_convert_value(value, kwargs["column"], "value_set", batch) for value in values]
        kwargs["value_set"] = [value for value in dict.fromkeys(members) if value is not None]
    if pairs := kwargs.get("value_pairs_set"):
        kwargs["value_pairs_set"] = [
            tuple(
                _convert_value(value, kwargs[key], "value_pairs_set", batch)
                for key, value in zip(("column_A", "column_B"), pair, strict=True)
            )
            for pair in pairs
        ]
    if "values" in (partition := kwargs.get("partition_object") or {}):
        partition["values"] = [
            _convert_value(value, kwargs["column"], "partition_object", batch)
            for value in partition["values"]
        ]


def _convert_condition(condition: dict[str, Any], batch: SourceBatch) -> None:
    column, operator = condition["column"]["name"], condition.get("operator")
    if operator in _ORDER_OPERATORS:
        _require_ordered_type(column, batch)
    if "other_column" in condition:
        _require_same_type([column, condition["other_column"]["name"]], batch)

    def convert_parameter(value: Any) -> Any:
        round_up = operator in ("<", ">=") if operator in _ORDER_OPERATORS else None
        value = _convert_value(value, column, "row_condition", batch, round_up)
        return str(value) if isinstance(value, dt.date) else value  # IN accepts no dates.

    if operator in ("IN", "NOT_IN"):
        condition["parameter"] = [*map(convert_parameter, condition["parameter"])]
    elif "parameter" in condition:
        condition["parameter"] = convert_parameter(condition["parameter"])


def _convert_value(
    value: Any, column: str, argument: str, batch: SourceBatch, round_up: bool | None = None
) -> Any:
    """Return `value` in the type of `column`. `round_up` is None if it is tested for equality."""
    source_type = batch.columns[column]
    if value is None:
        return None
    if source_type in _TIME_TYPES:
        expected = "an ISO 8601 date or time"
        with suppress(TypeError, ValueError, OverflowError):
            time = value if isinstance(value, dt.date) else dt.datetime.fromisoformat(value)
            converted = batch.convert_time(column, time, round_up=bool(round_up))
            if round_up is not None or converted == batch.convert_time(column, time, round_up=True):
                return converted
            expected = "a date, or a midnight in the market's zone"
    elif source_type in _NUMBER_TYPES:
        expected = "a number"
        if isinstance(value, str) and _NUMBER_TEXT.fullmatch(value):
            value = to_number(to_decimal(value))
        # pandas would compare integers with a float as floats. Warehouses bind only 64 bits.
        if source_type == "integer" and type(value) is float and abs(value) < 2**63:
            return int(to_decimal(value)) if value.is_integer() else value
        if type(value) in (int, float):
            return value
    else:
        expected = "a string" if source_type == "text" else "a boolean"
        if isinstance(value, str if source_type == "text" else bool):
            return value
    raise ConfigError(
        f"{_describe_column(column, batch)}, but {argument} has a value that is not {expected}."
    )
