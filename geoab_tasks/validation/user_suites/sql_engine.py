"""Great Expectations' SQL engine on a connection that is already open, and so in its snapshot."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from great_expectations.execution_engine import SqlAlchemyExecutionEngine
from great_expectations.execution_engine.sqlalchemy_batch_data import SqlAlchemyBatchData
from great_expectations.expectations.metrics.util import _build_column_metadata_result
from sqlalchemy import Connection, Result, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.types import TypeEngine

from geoab_tasks.errors import QueryLimitError
from geoab_tasks.savepoints import open_savepoint
from geoab_tasks.validation.user_suites.numbers import to_number


@contextmanager
def recover_from_error(connection: Connection | None) -> Iterator[None]:
    """Keep the session usable if a statement in the block fails."""
    if connection is not None and connection.dialect.name == "postgresql":
        with open_savepoint(connection):
            yield
        return
    try:
        yield
    except DBAPIError:
        if connection is not None:  # Cloud warehouses have no savepoints.
            connection.rollback()
        raise


class ConnectionExecutionEngine(SqlAlchemyExecutionEngine):
    """Its batch is the native SELECT `sql`. A value of `column_types` is None if it is unknown."""

    def __init__(
        self, connection: Connection, sql: str, column_types: Mapping[str, TypeEngine[Any] | None]
    ) -> None:
        super().__init__(engine=connection.engine, create_temp_table=False)
        self._open_connection = connection
        self._columns = [{"name": name, "type": type_} for name, type_ in column_types.items()]
        self._errors: dict[str, Exception] = {}  # by statement
        self._limit_error: QueryLimitError | None = None
        self._is_aggregating = False
        self.last_error: Exception | None = None
        subquery = text(sql.replace(":", r"\:") + "\n").columns().subquery()
        rows = select("*").select_from(subquery)
        batch = SqlAlchemyBatchData(self, selectable=rows, create_temp_table=False)
        self.load_batch_data("source_rows", batch)

    @contextmanager
    def get_connection(self) -> Iterator[Connection]:
        yield self._open_connection

    def execute_query(self, query: Any) -> Any:
        """Great Expectations tries a failed statement three times; the warehouse gets it once."""
        compiled = query.compile(dialect=self.dialect)
        key = f"{compiled} {compiled.params}"
        try:
            if key in self._errors:
                raise self._errors[key]
            if self._limit_error:
                raise self._limit_error
            with recover_from_error(self._open_connection):
                result = self._open_connection.execute(query)
            return _convert_result(result) if self._is_aggregating else result
        except QueryLimitError as error:  # Every later statement would scan the same rows.
            self.last_error = self._limit_error = error
            raise
        except DBAPIError as error:
            self.last_error = self._errors[key] = error
            raise

    def resolve_metrics(self, metrics_to_resolve: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        """Supply the batch's columns, which Great Expectations would read on another connection."""
        metrics = list(metrics_to_resolve)
        others = [metric for metric in metrics if metric.metric_name != "table.column_types"]
        columns = _build_column_metadata_result(self._columns, set(), self)
        supplied = {metric.id: columns for metric in metrics if metric not in others}
        resolved: dict[Any, Any] = dict(super().resolve_metrics(others, *args, **kwargs))
        for metric in others:
            if convert := _METRIC_CONVERSIONS.get(metric.metric_name):
                resolved[metric.id] = convert(resolved[metric.id])
        return supplied | resolved

    def resolve_metric_bundle(self, metric_fn_bundle: Iterable[Any]) -> Any:
        """Keep a sum or an extreme of large integers exact, which it would round to a float."""
        self._is_aggregating = True
        try:
            return super().resolve_metric_bundle(metric_fn_bundle)
        finally:
            self._is_aggregating = False

    def close(self) -> None:
        """The connection and its engine belong to the caller."""


def _convert_result(result: Result[Any]) -> Result[Any]:
    frozen = result.freeze()
    return frozen.with_new_rows([_convert_decimals(row) for row in frozen.data])()


def _convert_decimals(values: Iterable[Any]) -> Any:
    return [to_number(value) if isinstance(value, Decimal) else value for value in values]


def _convert_to_float(value: Any) -> float | None:
    return None if value is None else float(value)


# By metric name. These are compared in Python, where Decimal("9.2") is greater than 9.2.
_METRIC_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "column.mean": _convert_to_float,
    "column.median": _convert_to_float,
    "column.quantile_values": _convert_decimals,
    "column.value_counts": lambda counts: counts.set_axis(_convert_decimals(counts.index)),
}
