"""The rules for saving a layout. A version that was stored before a rule existed still loads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from geoab_tasks.site.bandit.layout import FieldError, SingleLineText, SiteLayout, Slot, split_order
from geoab_tasks.site.bandit.selectors import validate_selector

_BLANK_MESSAGES = {
    "name": "Enter a name for the slot.",
    "selector": "Pick an element, or type a CSS selector.",
    "values": "This value is blank. Enter it, or remove it with ×.",
}


@dataclass(frozen=True)
class Problem:
    """A reason to refuse a layout. `path` locates its field, as in ("slots", 0, "values", 1)."""

    path: tuple[str | int, ...]
    message: str


class _CheckedSlot(Slot):
    selector: Annotated[SingleLineText, AfterValidator(validate_selector)]

    @field_validator("values")
    @classmethod
    def _validate_values(cls, values: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        is_order = info.data.get("kind") == "order"
        keys = [split_order(value) if is_order else [value] for value in values]
        for index, (value, key) in enumerate(zip(values, keys, strict=True)):
            if key in keys[:index]:
                raise FieldError(f"{value!r} repeats value {keys.index(key) + 1}.", index)
            if is_order and key == sorted(key, key=int):
                raise FieldError(f"{value!r} is the original order, which every slot has.", index)
            if len(key) != len(keys[0]):
                message = f"{value!r} orders {len(key)} items, but value 1 orders {len(keys[0])}."
                raise FieldError(message, index)
        return values


class _CheckedLayout(SiteLayout):
    slots: tuple[_CheckedSlot, ...] = ()


def find_problems(layout: Mapping[str, Any]) -> list[Problem]:
    """Return the reasons why `layout`, the JSON of a SiteLayout, must not be saved."""
    try:
        _CheckedLayout.model_validate(layout)
    except ValidationError as error:
        return list_problems(error)
    return []


def list_problems(error: ValidationError) -> list[Problem]:
    """Convert the errors of a SiteLayout's validation."""
    return [
        _convert_error(details)
        for details in error.errors()
        # pydantic also reports a list as too short when all its items are invalid.
        if not (details["type"] == "too_short" and details["input"])
    ]


def _convert_error(details: ErrorDetails) -> Problem:
    path, message = details["loc"], details["msg"].removeprefix("Value error, ")
    if isinstance(cause := details.get("ctx", {}).get("error"), FieldError):
        path += cause.path
    elif details["type"] == "string_too_short" and path[0] == "slots":
        message = _BLANK_MESSAGES[str(path[2])]
    elif details["type"] == "string_pattern_mismatch":
        message = "Remove the tab, line break or other control character."
    elif details["type"] == "too_short":
        message = "Add a value, or remove the slot."
    return Problem(path, message)
