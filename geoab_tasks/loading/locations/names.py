"""Normalizes location names, and detects names that denote several locations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.loading.headers import format_column_option, format_ignore_option, has_word
from geoab_tasks.loading.locations.geography import (
    fold_name,
    get_header_level,
    load_country_codes,
    load_subdivisions,
)
from geoab_tasks.loading.parsing.cells import as_text, map_distinct, remove_placeholders
from geoab_tasks.loading.parsing.labels import find_spelling_variants, fold_label, replace_spellings

_LEVEL_RANKS = {None: 0, "town": 0, "region": 1, "country": 2}
_ADDRESS_ROLES = {
    "shipping": r"ship\w*|deliver\w*|recipient|destination",
    "billing": r"bill\w*|card|invoice",
    "customer": r"customer|client|buyer|user",
    "store": r"store|shop|branch|outlet|warehouse|seller",
}
# Placeholders for an unknown location in ad and analytics reports.
_UNKNOWN_LOCATION_PATTERN = r"(?i)(\(not set\)|\(other\)|unknown|--)(,.*)?"
_MIN_NAMES_FOR_NESTING = 4


def fold_location_name(name: str) -> str:
    """Return a comparison key, equal for `AUSTIN, TX` and `Austin, Texas, United States`."""
    parts = [fold_label(part) for part in name.split(",")]
    if len(parts) > 1 and parts[-1] in ("united states", "canada"):
        parts.pop()
    return ",".join([*parts[:-1], _load_state_codes().get(fold_name(parts[-1]), parts[-1])])


@cache
def _load_state_codes() -> dict[str, str]:
    """Map US and Canadian state names to codes. Elsewhere, subdivision codes are ambiguous."""
    return {
        name: code[3:].lower()
        for name, codes in load_subdivisions().items()
        for code in codes
        if code.startswith(("US-", "CA-"))
    }


def normalize_location_names(
    names: pd.Series, stored_ids: Iterable[str], notes: list[str]
) -> pd.Series:
    """Replace each name with its first match in `stored_ids`, else its most frequent spelling."""
    stored_names = dict.fromkeys(stored_ids)
    stored_by_key = {fold_location_name(name): name for name in reversed(stored_names)}
    variants = find_spelling_variants(names, fold_location_name)
    replacements = {}
    for name in names.dropna().unique():
        canonical = stored_by_key.get(fold_location_name(name), variants.get(name, name))
        if name != canonical and name not in stored_names:
            replacements[name] = canonical
    return replace_spellings(names, replacements, notes)


def report_similar_ids(ids: pd.Series, notes: list[str]) -> None:
    """Note ids that differ only in spelling. They are not merged: ids may be case-sensitive."""
    if variants := find_spelling_variants(ids):
        pairs = [f"{variant!r} and {canonical!r}" for variant, canonical in variants.items()]
        notes.append(
            f"In column {ids.name!r}, these similar ids count as separate locations: "
            f"{format_list(pairs)}. If they are the same, fix the file and load it with --replace."
        )


@dataclass(frozen=True)
class LocationAreas:
    """The enclosing region or country of each location whose id does not include it."""

    name_headers: list[str]
    area_header: str
    by_location_id: dict[str, str]


def _list_enclosing_areas(
    names: pd.Series, name_headers: list[str], areas: list[pd.Series]
) -> Iterator[pd.Series]:
    """Yield the folded values of each column of `areas` that encloses the names, finest first."""
    levels = [get_header_level(header) for header in name_headers]
    role = _get_address_role(name_headers[0])
    rank = max(_LEVEL_RANKS[level] for level in levels)
    areas = [area for area in areas if _LEVEL_RANKS[get_header_level(area.name)] > rank]
    # A shipping town is compared with the shipping state, not with the billing state.
    for accepted_roles in ([role], [None] if role else list(_ADDRESS_ROLES)):
        if matching_areas := [
            area for area in areas if _get_address_role(area.name) in accepted_roles
        ]:
            break
    for area in sorted(matching_areas, key=lambda area: _LEVEL_RANKS[get_header_level(area.name)]):
        is_name = names.notna() & ~names.str.fullmatch(_UNKNOWN_LOCATION_PATTERN)
        if not any(levels):
            is_name &= ~names.str.contains(r"\d")
        values = remove_placeholders(as_text(area[is_name]))
        values = values.mask(values.str.fullmatch(_UNKNOWN_LOCATION_PATTERN))
        is_country = get_header_level(area.name) == "country"
        yield map_distinct(values, _fold_country if is_country else fold_location_name).dropna()


def list_location_areas(
    names: pd.Series, name_headers: list[str], areas: list[pd.Series]
) -> LocationAreas | None:
    """Return each name's finest enclosing area among the columns `areas`, or None."""
    if not any(map(get_header_level, name_headers)):  # The names may be store ids.
        return None
    for area in _list_enclosing_areas(names, name_headers, areas):
        return LocationAreas(name_headers, area.name, area.groupby(names).first().to_dict())
    return None


def find_distinguishing_area(
    names: pd.Series, name_headers: list[str], areas: list[pd.Series]
) -> tuple[str, list[str]] | None:
    """Return the header of an area column that splits some `names`, and those names; or None."""
    for area in _list_enclosing_areas(names, name_headers, areas):
        names_with_area = names[area.index]
        keys = map_distinct(names_with_area, fold_label)
        area_counts = area.groupby(keys).nunique()
        ambiguous_keys = area_counts.index[area_counts > 1]
        # If most names have several areas, they are stores and the areas are their customers'.
        name_count = len(area_counts)
        is_nested = name_count < _MIN_NAMES_FOR_NESTING or 2 * len(ambiguous_keys) <= name_count
        if len(ambiguous_keys) and (is_nested or any(map(get_header_level, name_headers))):
            return area.name, list(names_with_area.groupby(keys).first()[ambiguous_keys])
    return None


def require_unambiguous_names(
    names: pd.Series, name_headers: list[str], areas: list[pd.Series]
) -> None:
    """Raise a DataError if a name occurs with several values of an enclosing area."""
    if match := find_distinguishing_area(names, name_headers, areas):
        raise DataError(describe_ambiguous_names(name_headers, *match))


def describe_ambiguous_names(name_headers: list[str], area_header: str, names: list[str]) -> str:
    option = format_column_option("location_id", "+".join([*name_headers, area_header]))
    return (
        f"{'+'.join(name_headers)} alone would merge locations that differ in {area_header}: "
        f"{format_list(map(repr, names))}. Use {option}\nIf {area_header} does not "
        f"describe the location, add {format_ignore_option(area_header)}"
    )


def _get_address_role(header: str) -> str | None:
    return next((role for role, words in _ADDRESS_ROLES.items() if has_word(header, words)), None)


def _fold_country(name: str) -> str:
    return load_country_codes().get(fold_name(name), fold_name(name))
