"""The spellings that databases, pandas, R and spreadsheets give one user id."""

import re
from decimal import Decimal

_WHITESPACE = " \t\r\n"
_ZERO_FRACTION = re.compile(r"([0-9]+)(?:\.0*|,(?!000$)0+)")  # 17,000 has a thousands separator
_GROUPED = re.compile(
    r"([1-9][0-9]{0,2}([,.'’ \u00a0\u202f])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]0+)?"
)
# With neither a point nor a sign, as in 1e5, it may be a hexadecimal id.
_SCIENTIFIC = re.compile(r"[1-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,2}")

# In Postgres's syntax: matches at least every id that `normalize_user_id` changes.
UNNORMALIZED_PATTERN = r"^\s|\s$|^(?![0-9]*$)[-+0-9][^a-df-zA-DF-Z]*$"


def normalize_user_id(user_id: str) -> str:
    """Strip padding, and write an integer as digits: 17850.0, 17,850 and 1.785E+04 give 17850.

    Case and leading zeros are kept, since 007 and 7 may be two users.
    """
    user_id = user_id.strip(_WHITESPACE)
    if user_id.isalnum():
        return user_id
    sign = "-" * user_id.startswith("-")
    digits = _parse_integer(user_id[1:] if user_id.startswith(("+", "-")) else user_id)
    return user_id if digits is None else sign + digits


def list_spellings(user_id: str) -> set[str]:
    """The spellings under which an erasure of this id may be stored.

    Release 0.1.0 hashed ids as they were typed, and a hash cannot be normalized afterwards.
    """
    normalized = normalize_user_id(user_id)
    return {user_id, normalized, f"{normalized}.0" if normalized.isdigit() else normalized}


def _parse_integer(text: str) -> str | None:
    if text.isascii() and text.isdigit():
        return text
    if match := _ZERO_FRACTION.fullmatch(text):
        return match[1]
    if match := _GROUPED.fullmatch(text):
        return match[1].replace(match[2], "")
    if _SCIENTIFIC.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        return str(int(number)) if number == int(number) else None
    return None
