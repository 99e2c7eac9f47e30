"""Writes CSV, Parquet and JSON atomically. Text in CSV is escaped against formula injection."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from geoab_tasks.errors import DataError
from geoab_tasks.output import replace_file, write_csv_parts

_FORMATS_BY_SUFFIX = {
    ".csv": "CSV",
    ".geojson": "JSON",
    ".json": "JSON",
    ".parquet": "Parquet",
    ".tsv": "TSV",
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    **dict.fromkeys((".ods", ".xls", ".xlsx"), "a workbook"),
    **dict.fromkeys((".bz2", ".gz", ".xz", ".zip", ".zst"), "a compressed file"),
}
# Without these, pandas turns an integer column that has a null into floats.
_NULLABLE_TYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


@dataclass(frozen=True)
class ExportResult:
    """The files that were written, a description of their content, and notes for the user."""

    paths: tuple[Path, ...]
    content: str
    notes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join([f"Wrote {self.content}: {', '.join(map(str, self.paths))}", *self.notes])


def write_csv(
    path: Path,
    rows: pd.DataFrame | Iterable[pd.DataFrame],
    *,
    encoding: str = "utf-8",
    private: bool = False,
) -> int:
    """Write a frame, or its parts, and return the row count."""
    _require_format(path, "CSV")
    with (
        replace_file(path, private=private) as temporary_path,
        temporary_path.open("w", encoding=encoding, newline="") as file,
    ):
        return write_csv_parts(file, [rows] if isinstance(rows, pd.DataFrame) else rows)


def write_table(path: Path, parts: Iterable[pa.Table], *, private: bool = False) -> int:
    """Write at least one part as CSV if `path` ends in .csv, else as Parquet. Count the rows."""
    if path.suffix.lower() == ".csv":
        frames = (part.to_pandas(types_mapper=_NULLABLE_TYPES.get) for part in parts)
        return write_csv(path, frames, private=private)
    _require_format(path, "Parquet", alternative=" or .csv")
    row_count, writer = 0, None
    with replace_file(path, private=private) as temporary_path, ExitStack() as stack:
        for part in parts:
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(temporary_path, part.schema, compression="zstd")
            )
            writer.write_table(part)
            row_count += len(part)
    return row_count


def write_json(path: Path, document: object) -> None:
    _require_format(path, "JSON")
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    with replace_file(path) as temporary_path:
        # The same JSON, but safe when a map tool embeds it in HTML.
        temporary_path.write_text(text.replace("<", r"\u003c") + "\n", encoding="utf-8")


def _require_format(path: Path, file_format: str, *, alternative: str = "") -> None:
    implied_format = _FORMATS_BY_SUFFIX.get(path.suffix.lower(), file_format)
    if implied_format != file_format:
        raise DataError(
            f"The suffix of {path} means {implied_format}, which this export cannot write. "
            f"Give --output a name that ends in .{file_format.lower()}{alternative}."
        )
