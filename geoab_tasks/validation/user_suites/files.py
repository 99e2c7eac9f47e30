"""Parses an Expectation Suite in Great Expectations' JSON format."""

import json
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from great_expectations import expectations as gxe
from great_expectations.compatibility.pydantic import ValidationError
from great_expectations.core.suite_parameters import build_suite_parameters
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.metadata_types import FailureSeverity

from geoab_tasks.errors import ConfigError, describe_unknown_name
from geoab_tasks.validation.user_suites.numbers import is_large_integer

QUERY_TYPE = "unexpected_rows_expectation"
_MAX_FILE_BYTES = 1_000_000
_COLUMN_KEYS = ("column", "column_A", "column_B", "column_list")
_BOUND_KEYS = ("min_value", "max_value", "sum_total")
_HAS_EXACT_BOUNDS = re.compile("column_(values|min|max|sum)_to_be_between|multicolumn_sum")
_TABLE_COLUMN_TYPES = (
    "expect_table_columns_to_match_set",
    "expect_table_columns_to_match_ordered_list",
)
_CLASSES = {
    value.expectation_type: value
    for value in vars(gxe).values()
    if isinstance(value, type) and issubclass(value, Expectation) and not value.is_abstract()
}
_UNSUPPORTED_TYPES = {
    "expect_column_values_to_be_increasing": "source rows have no order",
    "expect_column_values_to_be_decreasing": "source rows have no order",
    "expect_query_results_to_match_comparison": "it needs a second data source",
    "expect_table_row_count_to_equal_other_table": "it needs a second table",
}


@dataclass(frozen=True)
class UserExpectation:
    """An expectation as JSON, with its suite parameters substituted."""

    type: str
    kwargs: dict[str, Any]
    severity: FailureSeverity
    description: str | None

    def build(self, **overrides: Any) -> Expectation:
        has_large_bounds = _select_large_bounds(self.type, self.kwargs)
        cls = _create_exact_class(self.type) if has_large_bounds else _CLASSES[self.type]
        return cls(description=self.description, **self.kwargs | overrides)

    @property
    def columns(self) -> list[str]:
        """The columns whose values it checks."""
        if self.type in _TABLE_COLUMN_TYPES:
            return []
        values = (self.kwargs[key] for key in _COLUMN_KEYS if key in self.kwargs)
        return [name for value in values for name in ([value] if isinstance(value, str) else value)]

    @property
    def condition_columns(self) -> list[str]:
        return [column["name"] for column in _iterate_columns(self.kwargs.get("row_condition"))]

    def match_columns(self, source_columns: Collection[str]) -> None:
        """Respell its column names as the source does. Raises ConfigError for an unknown one."""

        def match(name: str) -> str:
            matches = [other for other in source_columns if other.casefold() == name.casefold()]
            return matches[0] if len(matches) == 1 else name

        for key in self.kwargs.keys() & {*_COLUMN_KEYS, "column_set"}:
            value = self.kwargs[key]
            self.kwargs[key] = match(value) if isinstance(value, str) else [*map(match, value)]
        for column in _iterate_columns(self.kwargs.get("row_condition")):
            column["name"] = match(column["name"])
        for name in self.columns + self.condition_columns:
            if name not in source_columns:
                raise ConfigError(describe_unknown_name("column", name, source_columns))


def read_suite_file(path: Path) -> tuple[str, list[UserExpectation]]:
    """Return the suite's name and expectations. Raises ConfigError with each invalid one's cause.

    `ExpectationSuite(**document)` would only log an unknown expectation, and omit it.
    """
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ConfigError(f"the file is larger than {_MAX_FILE_BYTES:,} bytes.")
        document = json.loads(path.read_text(encoding="utf-8-sig"), parse_constant=_reject_constant)
    except OSError as error:
        raise ConfigError(f"the file cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise ConfigError(f"the file is not valid JSON: {error}.") from None
    entries = document.get("expectations") if isinstance(document, dict) else None
    if not entries or not isinstance(entries, list):
        raise ConfigError('the file must be an object with a non-empty list "expectations".')
    expectations, messages = [], []
    for number, entry in enumerate(entries, 1):
        try:
            expectations.append(_parse_expectation(entry, document.get("suite_parameters") or {}))
        except Exception as error:  # Great Expectations' validators raise many classes.
            messages.append(f"expectation {number}: {_describe_invalid_arguments(error)}")
    if messages:
        raise ConfigError(" ".join(messages))
    return str(document.get("name") or path.stem), expectations


def _parse_expectation(entry: Any, suite_parameters: dict[str, Any]) -> UserExpectation:
    if not isinstance(entry, dict) or not isinstance(name := entry.get("type"), str):
        raise ConfigError('it has no "type". Suites of Great Expectations 0.x must be converted.')
    if name not in _CLASSES:
        # The closest spelling may have the opposite meaning.
        candidates = [other for other in _CLASSES if _is_negated(other) == _is_negated(name)]
        raise ConfigError(describe_unknown_name("expectation type", name, candidates))
    if name in _UNSUPPORTED_TYPES:
        raise ConfigError(f"{name} is not supported, because {_UNSUPPORTED_TYPES[name]}.")
    kwargs, _ = build_suite_parameters(entry.get("kwargs") or {}, suite_parameters)
    kwargs |= {key: entry[key] for key in ("severity", "description") if entry.get(key)}
    with warnings.catch_warnings(action="ignore"):  # that row conditions as text are deprecated
        expectation = _CLASSES[name](**kwargs)
    kwargs = expectation.configuration.kwargs | _select_large_bounds(name, kwargs)
    # geoab selects the batch and the detail of results.
    for key in "batch_id", "result_format", "catch_exceptions", "condition_parser":
        kwargs.pop(key, None)
    conditions = iterate_conditions(kwargs.get("row_condition"))
    if any(condition.get("type") == "pass_through" for condition in conditions):
        raise ConfigError("row_condition is in pandas or Spark syntax; build it with `Column`.")
    if name == "expect_column_pair_values_to_be_in_set" and kwargs.get("row_condition"):
        raise ConfigError(
            f"Great Expectations ignores the row_condition of {name}. "
            "Use UnexpectedRowsExpectation."
        )
    if name == QUERY_TYPE and "{batch}" not in kwargs["unexpected_rows_query"]:
        raise ConfigError("unexpected_rows_query must read the run's rows, as {batch}.")
    return UserExpectation(name, kwargs, expectation.severity, expectation.description)


def _select_large_bounds(expectation_type: str, kwargs: dict[str, Any]) -> dict[str, int]:
    keys = _BOUND_KEYS if _HAS_EXACT_BOUNDS.search(expectation_type) else ()
    return {key: kwargs[key] for key in keys if is_large_integer(kwargs.get(key))}


@cache
def _create_exact_class(expectation_type: str) -> type[Expectation]:
    """Return a subclass that keeps large integer bounds, which the constructor rounds to floats."""
    base = _CLASSES[expectation_type]

    def initialize(self: Expectation, **kwargs: Any) -> None:
        base.__init__(self, **kwargs)
        vars(self).update(_select_large_bounds(expectation_type, kwargs))

    namespace = {"__init__": initialize, "__module__": __name__}
    return type(f"{base.__name__}Exactly", (base,), namespace)


def _is_negated(expectation_type: str) -> bool:
    return re.search("_no[nt]", expectation_type) is not None


def iterate_conditions(condition: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """Yield the conditions on columns that a `row_condition` combines."""
    if condition and "conditions" in condition:
        for part in condition["conditions"]:
            yield from iterate_conditions(part)
    elif condition:
        yield condition


def _iterate_columns(condition: dict[str, Any] | None) -> Iterator[dict[str, str]]:
    for part in iterate_conditions(condition):
        yield from (part[key] for key in ("column", "other_column") if key in part)


def _describe_invalid_arguments(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error).partition("\n")[0]
    # A union type has one error per member.
    reasons = {str(item["loc"][0]): item["msg"] for item in reversed(error.errors())}
    return " ".join(
        f"{name}: {reason.rstrip('.')}.".removeprefix("__root__: ")
        for name, reason in reasons.items()
    )


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")
