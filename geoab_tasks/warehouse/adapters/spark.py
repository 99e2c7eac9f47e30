"""Spark SQL, through Spark Connect."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession
from sqlalchemy.exc import OperationalError

from geoab_tasks.config.queries import QueryLimits
from geoab_tasks.warehouse.adapters.arrow_types import normalize_types
from geoab_tasks.warehouse.adapters.spark_types import DESCRIBE_QUERY, classify_spark_columns
from geoab_tasks.warehouse.cancellation import run_cancellable
from geoab_tasks.warehouse.databases import (
    SourceType,
    UnreadableSourceError,
    substitute_from_clauses,
)
from geoab_tasks.warehouse.translate import quote_identifier, translate

T = TypeVar("T")

_MAX_RETRIES = 5  # about 20 seconds; the default retries an unreachable server for 10 minutes


@dataclass(frozen=True)
class Spark:
    connection: SparkSession
    limits: QueryLimits

    def quote_identifier(self, column: str) -> str:
        return quote_identifier(column, "spark")

    def build_from_clause(self, name: str) -> str:
        return ".".join(map(self.quote_identifier, name.split(".")))

    def read_column_types(self, from_clause: str) -> dict[str, SourceType]:
        query = _substitute_sources(DESCRIBE_QUERY, {"source": from_clause})
        try:
            return classify_spark_columns(self._run(lambda: self.connection.sql(query).collect()))
        except AnalysisException as error:
            raise UnreadableSourceError(str(error).strip()) from None

    def get_primary_key(self, table: str) -> set[str]:
        return set()  # Spark does not enforce declared keys.

    def read(
        self, sql: str, from_clauses: Mapping[str, str], values: Mapping[str, Any]
    ) -> pa.Table:
        query, parameters = translate(sql, "spark", values)
        query = _substitute_sources(query, from_clauses)
        return normalize_types(self._run(lambda: self.connection.sql(query, parameters).toArrow()))

    def _run(self, execute: Callable[[], T]) -> T:
        return run_cancellable(execute, self.connection.interruptAll, self.limits)


@contextmanager
def open_spark(url: str, limits: QueryLimits) -> Iterator[Spark]:
    """Open a session of its own on the Spark Connect server at `url`."""
    session = SparkSession(url)
    session.client.set_retry_policies([DefaultPolicy(max_retries=_MAX_RETRIES)])
    try:
        session.conf.set("spark.sql.session.timeZone", "UTC")
        yield Spark(session, limits)
    except PySparkException as error:  # Retryable, such as a lost executor.
        message = str(error).partition("JVM stacktrace:")[0]
        raise OperationalError(None, None, RuntimeError(message)) from None
    finally:
        session.stop()


def _substitute_sources(query: str, from_clauses: Mapping[str, str]) -> str:
    return substitute_from_clauses(query, from_clauses, colon_replacement=":")
