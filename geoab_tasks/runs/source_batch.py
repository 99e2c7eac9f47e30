"""An input's source rows, as the batch of a user's suite."""

import datetime as dt
import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
from sqlalchemy import Connection, Text, inspect, text
from sqlalchemy.exc import DataError
from sqlalchemy.types import TypeEngine

from geoab_tasks.config import Market
from geoab_tasks.config.inputs import INPUTS
from geoab_tasks.errors import ConfigError
from geoab_tasks.savepoints import open_savepoint
from geoab_tasks.warehouse.databases import Postgres, SourceType, UnreadableSourceError
from geoab_tasks.warehouse.relations import SourceRows
from geoab_tasks.warehouse.statements import render_sql

# The SQLAlchemy dialects in which Great Expectations can compute metrics.
_SQL_DIALECTS = ("postgresql", "redshift", "snowflake", "bigquery", "databricks")
# An escape, or a whole bracket expression, in which \b is a backspace in every dialect.
_REGEX_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]", re.DOTALL)
_POSTGRES_ESCAPES = {r"\b": r"\y", r"\B": r"\Y", r"\z": r"\Z"}


@dataclass(frozen=True)
class WarehouseBatch:
    """Implements `validation.user_suites.batch.SourceBatch`."""

    input_name: str
    rows: SourceRows
    market: Market

    @property
    def sql(self) -> str:
        return self.rows.sql

    @property
    def connection(self) -> Connection | None:
        connection = getattr(self.rows.database, "connection", None)
        is_supported = (
            isinstance(connection, Connection) and connection.dialect.name in _SQL_DIALECTS
        )
        return connection if is_supported else None

    @cached_property
    def columns(self) -> dict[str, SourceType]:
        return self.rows.database.read_column_types(self._from_clause)

    @property
    def can_reflect_types(self) -> bool:
        return isinstance(self.rows.database, Postgres) and self._table_name is not None

    @property
    def _table_name(self) -> str | None:
        source = self.market.sources.get(self.input_name)
        return source.table if source else f"source.{self.input_name}"

    def list_public_columns(self) -> set[str]:
        """Return the columns, other than the user id, that are known to identify no person."""
        if self.input_name not in self.market.sources:  # `geoab load` drops personal columns.
            return set(self.columns)
        names, known_columns = self.rows.source_names, INPUTS[self.input_name].columns
        flags = {name for name, source_type in self.columns.items() if source_type == "boolean"}
        return flags | {names[column] for column in known_columns if column in names}

    def convert_time(self, column: str, value: dt.date, *, round_up: bool = False) -> dt.date:
        source_type, market_zone = self.columns[column], ZoneInfo(self.market.timezone)
        time = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        time = time if time.tzinfo else time.replace(tzinfo=market_zone)
        if source_type == "timestamp":
            # With a ZoneInfo, a time in the repeated hour equals no time of another zone.
            return time.replace(tzinfo=dt.timezone(time.utcoffset() or dt.timedelta()))
        if source_type == "timestamp without a zone":
            zone_name = self.market.sources[self.input_name].timezone or self.market.timezone
            return time.astimezone(ZoneInfo(zone_name)).replace(tzinfo=None)
        time = time.astimezone(market_zone)  # A date stands for its local midnight.
        return time.date() + dt.timedelta(days=round_up and time.time() != dt.time())

    def convert_regex(self, regex: str) -> str:
        if not isinstance(self.rows.database, Postgres):
            return regex
        return _REGEX_TOKEN.sub(lambda match: _POSTGRES_ESCAPES.get(match[0], match[0]), regex)

    def require_valid_regex(self, regex: str) -> None:
        """Raise ConfigError if Postgres or pandas, whichever runs `regex`, cannot compile it."""
        database = self.rows.database
        try:
            if isinstance(database, Postgres):
                with open_savepoint(database.connection):
                    database.connection.execute(text("select '' ~ :regex"), {"regex": regex})
            elif self.connection is None:
                with warnings.catch_warnings(action="ignore"):  # that `regex` has match groups
                    pd.Series([""], dtype=str).str.contains(regex)
        except (DataError, re.error, pa.ArrowInvalid) as error:
            cause = str(getattr(error, "orig", error)).splitlines()[0]
            raise ConfigError(f"its regex is invalid: {cause}.") from None

    def require_text_column(self, column: str) -> None:
        """Raise ConfigError if Postgres has no string functions for the type of `column`."""
        database = self.rows.database
        if not isinstance(database, Postgres):
            return
        length = f"length({database.quote_identifier(column)})"
        try:
            database.read_column_types(f"(select {length} from {self._from_clause}) as lengths")
        except UnreadableSourceError:
            raise ConfigError(
                f"it needs a text column, and {column!r} has another type. Cast the column in "
                "the source's `query`, or use UnexpectedRowsExpectation."
            ) from None

    def reflect_column_types(self) -> dict[str, TypeEngine[Any]]:
        assert self.connection
        schema, _, table = str(self._table_name).rpartition(".")
        reflected = inspect(self.connection).get_columns(table, schema or None)
        extra_types = dict.fromkeys(self.columns, Text())  # of a loaded file
        return extra_types | {column["name"]: column["type"] for column in reflected}

    def read_columns(self, columns: Sequence[str]) -> pd.DataFrame:
        limit = self.market.validation.max_suite_rows
        query = f"select * from source_rows limit {limit + 1}"
        table = self._read(query, self._select_columns(columns))
        if len(table) > limit:
            raise ConfigError(
                f"It runs in memory, and {self.input_name} has more than {limit:,} rows in the "
                "run's window. Raise validation.max_suite_rows, or use UnexpectedRowsExpectation."
            )
        frame = table.to_pandas()
        for name, values in zip(table.column_names, table.columns, strict=True):
            if values.null_count and pa.types.is_integer(values.type):  # The default is float64.
                frame[name] = values.to_pandas(types_mapper=lambda _: pd.Int64Dtype())
        return frame.iloc[:, 1:].set_axis(list(columns), axis=1)

    def count_nan_values(self, columns: Collection[str]) -> dict[str, int]:
        names = sorted(name for name in columns if self.columns[name] == "number")
        if not names:
            return {}
        query = render_sql("validation/nan_counts", column_count=len(names))
        counts = self._read(query, self._select_columns(names)).columns
        return {name: count[0].as_py() for name, count in zip(names, counts, strict=True)}

    def count_query_rows(self, query: str) -> int:
        from_clause = self._wrap_query(query)
        counts = self._read("select count(*) as row_count from source_rows", from_clause)
        return int(counts[0][0].as_py())

    def require_valid_query(self, query: str) -> None:
        """Raise ConfigError if the warehouse cannot compile `query`. It reads no row."""
        try:
            self.rows.database.read_column_types(self._wrap_query(query))
        except UnreadableSourceError as error:
            raise ConfigError(f"its query is invalid: {str(error).splitlines()[0]}") from None

    def _wrap_query(self, query: str) -> str:
        query = query.strip().rstrip(";").replace("{batch}", "geoab_batch")
        return render_sql("validation/user_query", batch=self.sql, query=query)

    @property
    def _from_clause(self) -> str:
        return f"({self.sql}\n) as batch_rows"

    def _select_columns(self, columns: Sequence[str]) -> str:
        """Return a FROM clause with a constant, and then `columns` as column_0, column_1, ..."""
        quote = self.rows.database.quote_identifier
        items = "".join(f", {quote(name)} as column_{index}" for index, name in enumerate(columns))
        return f"(select 1 as row_marker{items} from {self._from_clause}) as renamed"

    def _read(self, query: str, from_clause: str) -> pa.Table:
        values = {"timezone": self.market.timezone}
        return self.rows.database.read(query, {"source_rows": from_clause}, values)
