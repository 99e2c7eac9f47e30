"""Runs a user's expectations on source rows, in the warehouse where that is possible."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from great_expectations.execution_engine import ExecutionEngine
from great_expectations.expectations.expectation import (
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    MulticolumnMapExpectation,
)
from great_expectations.validator.validator import Validator

from geoab_tasks.errors import ConfigError, GeoabError
from geoab_tasks.formatting import format_count
from geoab_tasks.validation.evaluation import create_context
from geoab_tasks.validation.rendering import get_configuration, pop_exception
from geoab_tasks.validation.user_suites.arguments import CHECKS_TYPE, adapt_expectation
from geoab_tasks.validation.user_suites.batch import SourceBatch
from geoab_tasks.validation.user_suites.files import QUERY_TYPE, UserExpectation
from geoab_tasks.validation.user_suites.memory_engine import (
    MemoryExecutionEngine,
    convert_integers_to_floats,
    convert_integers_to_objects,
)
from geoab_tasks.validation.user_suites.precision import describe_lost_precision
from geoab_tasks.validation.user_suites.privacy import Privacy
from geoab_tasks.validation.user_suites.sql_engine import (
    ConnectionExecutionEngine,
    recover_from_error,
)

# Patterns of expectation types.
_NEEDS_NO_ROWS = re.compile("column_to_exist|table_column")
_NEEDS_PANDAS = re.compile("parseable|json_schema|strftime")
_NEEDS_FLOATS = re.compile("kl_divergence|outliers|z_scores")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MAP_CLASSES = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)
# Postgres's SQLSTATE classes and DuckDB's exceptions whose text is about a statement, not its rows.
_STATEMENT_ERROR = re.compile(r"42...|57...|25...|(Binder|Catalog|Parser)Exception")
_EXCEPTION_CLASS = re.compile(r"^[\w.]*?(\w+(?:Error|Exception)):", re.MULTILINE)


@dataclass(frozen=True)
class Outcome:
    """`result` and `error_message` have no private values."""

    success: bool
    result: dict[str, Any] = field(default_factory=dict)
    error_message: str | None = None


class SuiteRunner:
    def __init__(self, batch: SourceBatch, privacy: Privacy) -> None:
        self._batch, self._privacy = batch, privacy
        self._context = create_context()

    def run(self, expectations: Sequence[UserExpectation]) -> list[Outcome]:
        """Return one outcome per expectation. Only a lost connection raises an exception."""
        outcomes: dict[int, Outcome] = {}
        groups: dict[str, dict[int, UserExpectation]] = {}
        for index, expectation in enumerate(expectations):
            try:
                adapted = adapt_expectation(expectation, self._batch)
                groups.setdefault(self._select_engine(adapted, index), {})[index] = adapted
            except ConfigError as error:
                outcomes[index] = Outcome(False, error_message=str(error))
        with _silence_great_expectations():
            for engine_name, group in groups.items():
                members = list(group.values())
                try:
                    group_outcomes = self._run_group(engine_name, members)
                except Exception as error:  # Drivers have no common base class.
                    self._raise_if_disconnected(error)
                    message = self._describe_error(error, is_public=False)
                    group_outcomes = [Outcome(False, error_message=message)] * len(group)
                outcomes |= zip(group, group_outcomes, strict=True)
        return [outcomes[index] for index in range(len(expectations))]

    def _select_engine(self, expectation: UserExpectation, index: int) -> str:
        if expectation.type == QUERY_TYPE:
            return f"query {index}"
        if _NEEDS_NO_ROWS.search(expectation.type):
            return "schema"
        needs_pandas = _NEEDS_PANDAS.search(expectation.type) or _has_dates_as_text(expectation)
        if self._batch.connection and not needs_pandas:
            return "sql"
        if len(expectation.columns) > 1 or "be_in_set" in expectation.type:
            return "pandas objects"
        return "pandas floats" if _NEEDS_FLOATS.search(expectation.type) else "pandas"

    def _run_group(self, engine_name: str, expectations: list[UserExpectation]) -> list[Outcome]:
        batch = self._batch
        if engine_name.startswith("query"):
            # Great Expectations' own metric would also fetch the unexpected rows.
            with recover_from_error(batch.connection):
                count = batch.count_query_rows(expectations[0].kwargs["unexpected_rows_query"])
            return [Outcome(count == 0, {"observed_value": count})]
        if engine_name == "schema":
            frame = pd.DataFrame(columns=[*batch.columns])
            return self._validate(MemoryExecutionEngine(frame, batch.columns), expectations)
        with recover_from_error(batch.connection):
            engine = self._create_engine(engine_name, expectations)
            nan_counts = batch.count_nan_values(
                {name for item in expectations for name in _list_compared_columns(item)}
            )
        # pandas skips NaN like null, and Postgres orders it above every number.
        return [
            _describe_nan_values(expectation, nan_counts) or outcome
            for expectation, outcome in zip(
                expectations, self._validate(engine, expectations), strict=True
            )
        ]

    def _create_engine(
        self, name: str, expectations: list[UserExpectation]
    ) -> ExecutionEngine[Any]:
        batch = self._batch
        if name.startswith("pandas"):
            names = {
                name for item in expectations for name in item.columns + item.condition_columns
            }
            frame = batch.read_columns(sorted(names))
            if name == "pandas objects":
                frame = convert_integers_to_objects(frame)
            elif name == "pandas floats":
                frame = convert_integers_to_floats(frame)
            return MemoryExecutionEngine(frame, batch.columns)
        assert batch.connection
        needs_types = any(CHECKS_TYPE.search(item.type) for item in expectations)
        types = batch.reflect_column_types() if needs_types else {}
        column_types = {column: types.get(column) for column in batch.columns}
        return ConnectionExecutionEngine(batch.connection, batch.sql, column_types)

    def _validate(
        self, engine: ExecutionEngine[Any], expectations: list[UserExpectation]
    ) -> list[Outcome]:
        """Run all together without details, which needs few queries, and then each failed one.

        Alone, an expectation also escapes the error of another in the same statement.
        """
        validator = Validator(engine, data_context=self._context)
        configurations = []
        for index, expectation in enumerate(expectations):
            is_map = isinstance(expectation.build(), _MAP_CLASSES)
            arguments = {"result_format": "BOOLEAN_ONLY" if is_map else "BASIC"}
            configurations.append(expectation.build(meta={"index": index}).configuration)
            configurations[-1].kwargs.update(arguments)
        passed = {
            get_configuration(validation).meta["index"]: validation
            for validation in validator.graph_validate(configurations)
            if validation.success
        }

        def build_outcome(index: int, expectation: UserExpectation) -> Outcome:
            if message := describe_lost_precision(validator, expectation):
                return Outcome(False, error_message=message)
            if index in passed:
                return Outcome(True, self._privacy.filter_result(expectation, passed[index].result))
            return self._validate_in_detail(validator, expectation)

        return [build_outcome(index, item) for index, item in enumerate(expectations)]

    def _validate_in_detail(self, validator: Validator, expectation: UserExpectation) -> Outcome:
        engine = validator.execution_engine
        sql_engine = engine if isinstance(engine, ConnectionExecutionEngine) else None
        if sql_engine:
            sql_engine.last_error = None
        (validation,) = validator.graph_validate(
            [expectation.build().configuration], {"result_format": "BASIC"}
        )
        if (exception := pop_exception(validation)) is None:
            result = self._privacy.filter_result(expectation, validation.result)
            return Outcome(bool(validation.success), result)
        is_public = self._privacy.is_public(expectation.columns + expectation.condition_columns)
        if sql_engine and sql_engine.last_error:
            self._raise_if_disconnected(sql_engine.last_error)
            message = self._describe_error(sql_engine.last_error, is_public)
        else:
            text, traceback = exception
            class_name = next(iter(_EXCEPTION_CLASS.findall(traceback)), "Error")
            message = _format_error(class_name, text, is_public)
        return Outcome(False, error_message=message)

    def _describe_error(self, error: Exception, is_public: bool) -> str:
        if isinstance(error, GeoabError):
            return str(error)
        cause = getattr(error, "orig", error)
        class_name = type(cause).__name__
        code = getattr(cause, "pgcode", None) or class_name
        return _format_error(
            class_name, str(cause), is_public or bool(_STATEMENT_ERROR.match(code))
        )

    def _raise_if_disconnected(self, error: Exception) -> None:
        """That says nothing of the data, so `extract` is retried."""
        if getattr(error, "connection_invalidated", False):
            raise error


def _format_error(class_name: str, text: str, is_public: bool) -> str:
    if is_public:
        return f"{class_name}: {text.strip().partition(chr(10))[0].rstrip('.')}."
    return f"{class_name}, whose text is hidden because it may quote a private value."


def _list_compared_columns(expectation: UserExpectation) -> list[str]:
    return [] if CHECKS_TYPE.search(expectation.type) else expectation.columns


def _describe_nan_values(
    expectation: UserExpectation, nan_counts: dict[str, int]
) -> Outcome | None:
    for name in _list_compared_columns(expectation):
        if count := nan_counts.get(name):
            return Outcome(False, error_message=f"{name} is NaN in {format_count(count, 'row')}.")
    return None


def _has_dates_as_text(expectation: UserExpectation) -> bool:
    """In SQL, Great Expectations would bind such a string as a date, even for a text column."""
    return "distinct_values" in expectation.type and any(
        isinstance(value, str) and _ISO_DATE.fullmatch(value)
        for value in expectation.kwargs.get("value_set") or ()
    )


@contextmanager
def _silence_great_expectations() -> Iterator[None]:
    """It logs the text of errors, which may quote any column's values."""
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)
