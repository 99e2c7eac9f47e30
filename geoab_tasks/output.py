"""Replaces a file atomically, and writes CSV whose text no spreadsheet evaluates."""

import io
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from geoab_tasks.errors import DataError

if TYPE_CHECKING:  # `geoab --help` imports this module
    import pandas as pd

# Without the byte order mark, Excel garbles every name that is not ASCII.
SPREADSHEET_ENCODING = "utf-8-sig"
# In much of Europe Excel splits CSV at semicolons, and so ignores the quotes around a field. A
# cell can then also begin after a semicolon or a line break.
_FORMULA_START = re.compile(r'(^|[;\r\n])(?=[ \t"]*[=+\-@\uff1d\uff0b\uff0d\uff20]|"*\t)|^(?=\r)')
# Every match of _FORMULA_START needs one of these. Arrow finds them without a call per cell.
_FORMULA_CHARACTER = "[=+\\-@\uff1d\uff0b\uff0d\uff20\t\r]"
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def escape_formula(cell: str) -> str:
    """Insert an apostrophe before any text that a spreadsheet would parse as a formula."""
    return cell if _NUMBER.fullmatch(cell) else _FORMULA_START.sub(r"\1'", cell)


def escape_formulas(cells: "pd.Series") -> "pd.Series":
    """Apply `escape_formula` to each string of `cells`."""
    if cells.dtype == "str" and not cells.str.contains(_FORMULA_CHARACTER).any():
        return cells
    return cells.map(lambda cell: escape_formula(cell) if isinstance(cell, str) else cell)


def write_csv_parts(file: TextIO, parts: "Iterable[pd.DataFrame]") -> int:
    """Write `parts` under one header, with formulas escaped, and return the row count."""
    row_count = 0
    for index, part in enumerate(parts):
        texts = part.select_dtypes(["str", "object", "category"])
        escaped = part.assign(**{name: escape_formulas(texts[name]) for name in texts})
        header = index == 0 and [escape_formula(name) for name in part]
        escaped.to_csv(file, header=header, index=False, lineterminator="\r\n")
        row_count += len(part)
    return row_count


def encode_csv(rows: "pd.DataFrame") -> bytes:
    """Return `rows` as the content of a CSV file for a spreadsheet."""
    file = io.StringIO(newline="")
    write_csv_parts(file, [rows])
    return file.getvalue().encode(SPREADSHEET_ENCODING)


@contextmanager
def replace_file(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` when the block succeeds.

    With `private`, the file's mode is 0600. Raises DataError if `path` cannot be written.
    """
    if path.exists() and not path.is_file():
        raise DataError(f"{path} is not a regular file. Specify a file path.")
    temporary_path = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.touch(0o600 if private else 0o666, exist_ok=False)
        try:
            yield temporary_path
            with temporary_path.open("rb") as file:
                os.fsync(file)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"{path} cannot be written: {error.strerror}.") from None
