"""Conversions that keep the numbers of a suite and of its columns exact."""

from decimal import Decimal

MAX_EXACT_FLOAT_INTEGER = 2**53


def is_large_integer(value: object) -> bool:
    """Whether `value` is an int that a float may not represent."""
    return isinstance(value, int) and abs(value) > MAX_EXACT_FLOAT_INTEGER


def to_decimal(value: float | str) -> Decimal:
    """For a float, return the shortest decimal that rounds to it, such as 0.1."""
    return Decimal(str(value))


def to_number(value: Decimal) -> int | float:
    """Return the nearest float, as a suite's JSON has it, or else a large integer."""
    is_integer = value.is_finite() and value == value.to_integral_value()
    return int(value) if is_integer and is_large_integer(int(value)) else float(value)
