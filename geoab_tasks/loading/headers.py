"""Matches header names, and formats the command-line options that refer to them."""

import re
import shlex
import unicodedata
from functools import cache

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list


def normalize_header(name: str) -> str:
    """Remove case, spacing and punctuation."""
    return to_snake_case(name).replace("_", "")


def to_snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


@cache
def split_words(header: str) -> tuple[str, ...]:
    """Split at punctuation, camel case and digits: `shipToAddress2` has four words."""
    return tuple(to_snake_case(re.sub(r"(?<=[a-z])(?=[A-Z\d])", "_", header)).split("_"))


def has_word(header: str, pattern: str) -> bool:
    """Return whether the regular expression `pattern` matches a whole word of `header`."""
    return any(re.fullmatch(pattern, word) for word in split_words(header))


def has_only_words(header: str, pattern: str) -> bool:
    """Return whether the regular expression `pattern` matches every word of `header`."""
    return all(re.fullmatch(pattern, word) for word in split_words(header))


def find_column(header: list[str], name: str) -> int | None:
    """Return the index of the column `name`, or None if `header` lacks it.

    An exact match takes precedence over a normalized one. Raises DataError if several match.
    """
    key = normalize_header(name)
    similar = [index for index, other in enumerate(header) if normalize_header(other) == key]
    matches = [index for index in similar if header[index].strip() == name] or similar
    if len(matches) > 1 and name:
        raise DataError(f"{len(matches)} columns are named {name!r}. Rename all but one.")
    return matches[0] if matches and name else None


def require_column(header: list[str], name: str, option: str) -> int:
    """Return the index of the column `name`, or raise a DataError that names `option`."""
    if (index := find_column(header, name)) is None:
        raise DataError(f"{option}: no column is named {name!r}. {describe_header(header)}")
    return index


def describe_header(header: list[str]) -> str:
    names = [repr(name.strip()[:40]) for name in header if name]
    return f"The header has {format_list(names, 80, keep_order=True)}."


def format_column_option(target_column: str, expression: str) -> str:
    return f"--column {shlex.quote(f'{target_column}={expression}')}"


def format_ignore_option(header: str) -> str:
    return f"--ignore-column {shlex.quote(header.strip())}"
