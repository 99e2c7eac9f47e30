"""Form fields for numbers as users type them. An ambiguous one is refused."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

_THOUSANDS_PATTERN = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")
# Either one number with a decimal comma or a thousands separator, or two numbers.
_AMBIGUOUS_PATTERN = re.compile(r"\d+,\d{1,2}\b[\d,]*|\b[1-9]\d{0,2}([.\s]\d{3}\b)+")


def _parse_amounts(text: str) -> list[float]:
    if match := _AMBIGUOUS_PATTERN.search(text):
        raise ValueError(
            f"“{match[0][:40]}” is ambiguous. Write a number as 22.5 or 20000, and put a comma and "
            "a space between numbers."
        )
    return _parse_numbers(text)


def _replace_decimal_comma(text: str) -> str:
    return re.sub(r"^\s*(\d+),(\d{1,2})\s*$", r"\1.\2", text)


def _parse_numbers(text: str) -> list[float]:
    """Split at spaces, semicolons and commas, except those that separate thousands."""
    numbers = []
    for word in re.split(r"[\s;%]+", text):
        word = word.strip(",")
        parts = [word.replace(",", "")] if _THOUSANDS_PATTERN.fullmatch(word) else word.split(",")
        for part in filter(None, parts):
            if not re.fullmatch(r"[1-9]\d{0,14}(\.\d+)?|0(\.\d+)?", part):
                raise ValueError(f"“{part[:40]}” is not a number such as 28 or 20000.")
            numbers.append(float(part) if "." in part else int(part))
    return numbers


# The schema's type is that of the input, so that the form shows one text field.
NumberList = Annotated[list[Any], BeforeValidator(_parse_numbers, json_schema_input_type=str)]
AmountList = Annotated[list[Any], BeforeValidator(_parse_amounts, json_schema_input_type=str)]
DecimalNumber = Annotated[float, BeforeValidator(_replace_decimal_comma)]
