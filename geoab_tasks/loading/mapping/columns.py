"""Resolves each target column to source columns: by option, by name or by layout."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from geoab_tasks.config.inputs import REGION_ID_SUFFIXES, ColumnType, Input
from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.loading.headers import find_column, normalize_header, require_column, to_snake_case
from geoab_tasks.loading.locations.geography import get_header_level
from geoab_tasks.loading.mapping.layouts import Layout, remove_currency_suffixes
from geoab_tasks.loading.parsing.periods import find_period_column
from geoab_tasks.loading.schema import (
    GEOCODING_HINT_COLUMNS,
    LINES_COLUMN,
    TIME_COLUMNS,
    get_column_types,
)


@dataclass(frozen=True)
class ColumnSource:
    """The source columns of one target column, as groups of header indices.

    For a number, each group is a product, and the groups are summed. For text, each group is
    concatenated, and a row uses its first group that has a value.
    """

    groups: tuple[tuple[int, ...], ...]
    subtracted: frozenset[int] = frozenset()
    is_from_layout: bool = False

    @classmethod
    def from_indices(cls, *indices: int) -> "ColumnSource":
        return cls((indices,))

    @property
    def indices(self) -> list[int]:
        return [index for group in self.groups for index in group]

    def format_expression(self, header: list[str]) -> str:
        """Format the first group of a text or timestamp column in `--column` syntax."""
        return "+".join(header[index].strip() for index in self.groups[0])


def list_expected_headers(spec: Input, mapping: Mapping[str, str]) -> set[str]:
    """Return the names that identify the header row, given the `--column` options `mapping`."""
    mapped_headers = {
        part for expression in mapping.values() for part in re.split(r"[*+]", expression)
    }
    names = mapped_headers | (get_column_types(spec).keys() - mapping.keys())
    return {name for name in names if normalize_header(name)}


def resolve_columns(
    header: list[str], spec: Input, mapping: Mapping[str, str], layout: Layout | None
) -> dict[str, ColumnSource]:
    """Return the source of each target column that the file has.

    The precedence is `mapping`, then a header with the target's name, then `layout`. Raises
    DataError if `mapping` names an unknown target or source column.
    """
    types = get_column_types(spec)
    for name in mapping.keys() - types.keys():
        raise DataError(f"--column: {describe_unknown_name('column', name, types)}")
    sources = {}
    for name, column_type in types.items():
        alternatives = _get_alternatives(layout, spec, name)
        is_in_layout = any(
            normalize_header(name) == normalize_header(parts[0]) for parts in alternatives
        )
        if name in mapping:
            sources[name] = _parse_expression(header, name, column_type, mapping[name])
        elif not is_in_layout and (index := find_column(header, name)) is not None:
            sources[name] = ColumnSource.from_indices(index)
        elif source := _match_alternatives(header, name, column_type, alternatives):
            sources[name] = source
    needs_date = spec.name == "daily_orders" and "date" not in sources
    if needs_date and (index := find_period_column(header)) is not None:
        sources["date"] = ColumnSource.from_indices(index)
    return sources


def _parse_expression(
    header: list[str], name: str, column_type: ColumnType, expression: str
) -> ColumnSource:
    def find_parts(text: str, operator: str) -> tuple[int, ...]:
        parts = text.split(operator)
        return tuple(require_column(header, part.strip(), f"--column {name}") for part in parts)

    is_literal_header = any(other.strip() == expression for other in header)
    if is_literal_header or column_type in ("boolean", "date"):
        return ColumnSource.from_indices(require_column(header, expression, f"--column {name}"))
    if column_type == "number":
        return ColumnSource(tuple(find_parts(term, "*") for term in expression.split("+")))
    return ColumnSource((find_parts(expression, "+"),))


def _get_alternatives(layout: Layout | None, spec: Input, name: str) -> tuple[tuple[str, ...], ...]:
    if layout is None:
        return ()
    aliases = {spec.key[0]: "id", TIME_COLUMNS[spec.name]: "time"} if layout.amount_level else {}
    alternatives = layout.columns.get(aliases.get(name, name), ())
    if name == "user_id" and name in spec.required:  # Store e-mail addresses only if required.
        alternatives += layout.columns.get("email", ())
    return alternatives


def _match_alternatives(
    header: list[str],
    name: str,
    column_type: ColumnType,
    alternatives: tuple[tuple[str, ...], ...],
) -> ColumnSource | None:
    header = remove_currency_suffixes(header)
    matches = [
        {index: part for part in parts if (index := find_column(header, part)) is not None}
        for parts in alternatives
        if find_column(header, parts[0]) is not None
    ]
    if not matches:
        return None
    first_match, groups = matches[0], [tuple(match) for match in matches]
    if column_type == "number":
        subtracted = frozenset(index for index, part in first_match.items() if part.startswith("-"))
        return ColumnSource(
            tuple((index,) for index in first_match), subtracted, is_from_layout=True
        )
    if name == "location_id" and get_header_level(header[groups[0][0]]) == "town":
        # An order that is not shipped has only a billing address.
        towns = (group for group in groups if get_header_level(header[group[0]]) == "town")
        return ColumnSource(tuple(towns), is_from_layout=True)
    return ColumnSource((groups[0],), is_from_layout=True)


def list_area_columns(header: list[str], sources: Mapping[str, ColumnSource]) -> dict[int, str]:
    """Return the mapped columns of a locations file that may also be groupings, by index."""
    indices = sources["location_id"].indices[1:] if "location_id" in sources else []
    for name in GEOCODING_HINT_COLUMNS.keys() & sources.keys():
        indices += sources[name].indices
    return {index: header[index].strip() for index in indices}


def select_extra_columns(
    unmapped: dict[int, str], spec: Input, requested: tuple[str, ...] | None
) -> dict[str, int]:
    """Map the snake-case name of each candidate extra column to its index.

    `requested` holds the --extra values, or None for all of `unmapped`. Raises DataError for a
    duplicate or unknown name, or if the input has no extra columns.
    """
    if not spec.has_extras:
        if requested:
            raise DataError(f"--extra is for locations, bookings and visits, not {spec.kind}.")
        return {}
    reserved_names = {*spec.columns, "extras", LINES_COLUMN}
    if spec.name != "locations":  # A media market is a common grouping.
        reserved_names.add("market")
    indices: dict[str, int] = {}
    for index, header in unmapped.items():
        name = to_snake_case(header)
        if name in indices:
            raise DataError(f"Two columns are named {header.strip()!r}. Rename one.")
        if name and name not in reserved_names:
            indices[name] = index
    if requested is None:
        return indices
    names = [to_snake_case(name) for name in requested]
    for name in set(names) - indices.keys():
        raise DataError(f"--extra: {describe_unknown_name('column', name, indices)}")
    if spec.name == "locations":
        names += [name + suffix for name in names for suffix in REGION_ID_SUFFIXES]
    return {name: indices[name] for name in names if name in indices}
