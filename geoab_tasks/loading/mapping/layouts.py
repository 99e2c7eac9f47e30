"""Detects the known export layouts that layouts.toml defines."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel

from geoab_tasks.loading.headers import normalize_header

AmountLevel = Literal["order", "line"]
_CURRENCY_SUFFIX = r"\s*\((?!UTC)[A-Z]{3}\)\s*$"


class RowFilter(BaseModel, frozen=True, extra="forbid"):
    """Selects rows whose `column` has one of `values`, or is non-null if `values` is empty."""

    column: str
    values: tuple[str, ...] = ()


class Layout(BaseModel, frozen=True, extra="forbid"):
    """The columns and conventions of one platform's export.

    Attributes:
        name: The name shown to the user.
        inputs: The inputs that the export can be loaded as.
        signatures: A file matches if it has all the headers of one signature.
        title_pattern: A file also matches if a title line matches this regular expression and it
            has the layout's `cost` or `orders` column.
        columns: Source alternatives by target column. `id` and `time` are aliases for the input's
            key and timestamp, and `email` is the fallback for a required user_id.
        amount_level: Whether an amount is that of the line or of the whole order.
        cancelled_statuses: Additional status values that mean cancelled.
        guest_id: The user_id of guest checkouts, which is loaded as null.
        has_refund_rows: Whether a negative row is a refund, even if no sale has its id.
        row_filter: Selects the data rows.
        ignored_columns: Headers to treat as absent.
        platform: Prefix of channel names, since two platforms may share a campaign name.
        breakdowns: Columns that split one date, location and channel into rows to sum.
    """

    name: str
    inputs: tuple[str, ...]
    signatures: tuple[tuple[str, ...], ...]
    title_pattern: str | None = None
    columns: dict[str, tuple[tuple[str, ...], ...]]
    amount_level: AmountLevel | None = None
    cancelled_statuses: tuple[str, ...] = ()
    guest_id: str | None = None
    has_refund_rows: bool = False
    row_filter: RowFilter | None = None
    ignored_columns: tuple[str, ...] = ()
    platform: str | None = None
    breakdowns: tuple[str, ...] = ()


@cache
def load_layouts() -> tuple[Layout, ...]:
    content = (
        files("geoab_tasks.loading.mapping").joinpath("layouts.toml").read_text(encoding="utf-8")
    )
    return tuple(map(Layout.model_validate, tomllib.loads(content)["layout"]))


def list_layout_headers(input_name: str) -> set[str]:
    """Return every header that a layout of `input_name` uses, for header row detection."""
    return {
        name
        for layout in load_layouts()
        if input_name in layout.inputs
        for alternatives in (layout.signatures, *layout.columns.values())
        for names in alternatives
        for name in names
    }


def remove_currency_suffixes(header: list[str]) -> list[str]:
    """Make `Amount spent (USD)` match a layout's `Amount spent`."""
    return [re.sub(_CURRENCY_SUFFIX, "", unicodedata.normalize("NFKC", name)) for name in header]


def detect_layout(input_name: str, header: list[str], title_lines: list[str]) -> Layout | None:
    """Return the first layout of `input_name` that the file matches, or None."""
    normalized_headers = set(map(normalize_header, remove_currency_suffixes(header)))
    for layout in load_layouts():
        signatures = layout.signatures
        pattern = layout.title_pattern
        if pattern and any(re.search(pattern, line) for line in title_lines):
            signatures += layout.columns.get("cost", ()) + layout.columns.get("orders", ())
        if input_name in layout.inputs and any(
            normalized_headers.issuperset(map(normalize_header, names)) for names in signatures
        ):
            return layout
    return None
