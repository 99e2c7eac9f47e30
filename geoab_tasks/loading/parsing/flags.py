"""Parses boolean columns."""

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.loading.parsing.cells import (
    as_text,
    describe_cell,
    get_distinct_values,
    remove_placeholders,
)

_BOOLEAN_BY_TEXT = dict.fromkeys(["1", "1.0", "t", "true", "y", "yes"], True) | dict.fromkeys(
    ["0", "0.0", "f", "false", "n", "no"], False
)


def are_flags(column: pd.Series) -> bool:
    """Return whether every non-null value is a boolean, such as 1, true or no."""
    return bool(get_distinct_values(column).str.lower().isin(_BOOLEAN_BY_TEXT).all())


def parse_flags(column: pd.Series) -> pd.Series:
    """Convert to nullable booleans. Raises DataError for any other value."""
    texts = remove_placeholders(as_text(column)).str.lower()
    flags = texts.map(_BOOLEAN_BY_TEXT).astype("boolean")
    if (is_invalid := texts.notna() & flags.isna()).any():
        raise DataError(
            f"{describe_cell(column, is_invalid)}: expected 1 or 0, true or false, yes or no."
        )
    return flags
