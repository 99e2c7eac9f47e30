"""Validates CSS selectors as a browser's querySelectorAll does."""

import re

import soupsieve

_ESCAPE = r"\\(?:[0-9a-fA-F]{1,6} ?|.)"
_LITERAL = re.compile(rf"""{_ESCAPE}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|/\*.*?\*/""")
_PSEUDO_ELEMENT = re.compile(r"::[\w-]+|:(?:before|after|first-line|first-letter)(?![\w-])", re.I)
# Soup Sieve parses these, but Chromium does not.
_UNSUPPORTED_SYNTAX = re.compile(
    r":(?:contains|-soup-[\w-]+|matches|local-link|target-within|current(?=\())(?![\w-])"
    r"|!=|[\w-]+\|(?!=)"  # an inequality, or a namespace prefix
    r'|= *(?:"" *|[\w-]+ +)s *\]',  # the case-sensitivity flag
    re.I,
)
# Chromium parses these, but Soup Sieve does not.
_BROWSER_PSEUDO_CLASS = re.compile(r":state\([\w-]+\)|:-webkit-(?:any-link|autofill)", re.I)


def validate_selector(selector: str) -> str:
    """Return `selector`. Raise ValueError if it is invalid, or selects a pseudo-element."""
    syntax = _LITERAL.sub(_mask_literal, selector)
    if match := _PSEUDO_ELEMENT.search(syntax):
        raise ValueError(
            f"{selector!r} selects the pseudo-element {match[0]}, which a script cannot change."
        )
    if match := _UNSUPPORTED_SYNTAX.search(syntax):
        raise ValueError(f"{selector!r} uses {match[0]!r}, which browsers do not support.")
    try:
        soupsieve.compile(_BROWSER_PSEUDO_CLASS.sub(":hover", selector))
    except (soupsieve.SelectorSyntaxError, NotImplementedError, ValueError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise ValueError(f"{selector!r} is not a valid CSS selector: {reason}.") from None
    return selector


def _mask_literal(match: re.Match[str]) -> str:
    """Replace an escape, a string or a comment, whose characters are not syntax."""
    return {"\\": "_", "/": " "}.get(match[0][0], '""')
