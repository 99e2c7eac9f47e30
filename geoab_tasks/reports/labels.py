"""Fits users' names into a chart. A truncated name gets a tooltip with its full text."""

import textwrap
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from xml.sax.saxutils import escape

MAX_LABEL_CHARACTERS = 32
_ZERO_WIDTH_SPACE = "\u200b"
_full_names: ContextVar[dict[str, str]] = ContextVar("full_names")  # by truncated line


def format_label(name: object, width: int = MAX_LABEL_CHARACTERS, max_lines: int = 1) -> str:
    """Wrap `name` in lines of `width` characters, and truncate it after `max_lines`."""
    full_name = " ".join(str(name).split())
    if any(unicodedata.east_asian_width(character) in "WF" for character in full_name):
        width //= 2
    lines = textwrap.wrap(full_name, width)[: max_lines - 1]
    remainder = full_name
    for line in lines:
        remainder = remainder.removeprefix(line).lstrip()
    if len(remainder) > width:
        remainder = remainder[: width - 1].rstrip() + "…"
        # Names with a common prefix need distinct lines, so that each gets its own tooltip.
        while _full_names.get({}).setdefault(remainder, full_name) != full_name:
            remainder += _ZERO_WIDTH_SPACE
    return "\n".join(filter(None, [*lines, remainder]))


@contextmanager
def collect_full_names() -> Iterator[Mapping[str, str]]:
    """Yield the names that `format_label` truncates within the block, by truncated line."""
    token = _full_names.set({})
    try:
        yield _full_names.get()
    finally:
        _full_names.reset(token)


def add_tooltips(svg: str, full_names: Mapping[str, str]) -> str:
    for line, full_name in full_names.items():
        text = f">{escape(line)}"
        svg = svg.replace(f"{text}</text>", f"{text}<title>{escape(full_name)}</title></text>")
    return svg
