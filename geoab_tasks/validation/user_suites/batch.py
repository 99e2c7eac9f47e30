"""What a user's suite needs of the rows that it checks."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import pandas as pd
from sqlalchemy import Connection
from sqlalchemy.types import TypeEngine


class SourceBatch(Protocol):
    """The source rows of one input."""

    @property
    def sql(self) -> str: ...

    @property
    def connection(self) -> Connection | None:
        """None if Great Expectations cannot run SQL in the database."""

    @property
    def columns(self) -> Mapping[str, str]:
        """The `SourceType` of each column."""

    @property
    def can_reflect_types(self) -> bool: ...

    def convert_time(self, column: str, value: dt.date, *, round_up: bool = False) -> dt.date:
        """Convert `value`, by default in the market's zone, to the type and zone of `column`.

        For a date column, `round_up` selects the date after a time, not the time's own.
        """

    def convert_regex(self, regex: str) -> str:
        """Return `regex` in the dialect of the engine that runs it."""

    def reflect_column_types(self) -> dict[str, TypeEngine[Any]]: ...

    def read_columns(self, columns: Sequence[str]) -> pd.DataFrame:
        """Raises ConfigError if there are more rows than may be read into memory."""

    def count_nan_values(self, columns: Collection[str]) -> dict[str, int]: ...

    def count_query_rows(self, query: str) -> int:
        """Count the rows of a native SELECT in which {batch} is the source rows."""
