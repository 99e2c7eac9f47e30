"""A site's layout: the slots that the editor defines, and the DOM changes of their values.

Every stored version must satisfy these models, so add a new rule to layout_checks.py instead.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from geoab_tasks.site.bandit.pages import PageSpace

ORIGINAL = "(original)"  # the implicit value of every slot, which leaves the element unchanged
_MAX_VALUE_ID_LENGTH = 60

SlotKind = Literal["text", "image", "order", "visibility"]
SingleLineText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=500, pattern=r"^\P{Cc}*$"),
]


@dataclass(frozen=True)
class ElementChange:
    """An instruction to the snippet, which never interprets `value` as markup."""

    kind: SlotKind
    selector: str
    value: str


class FieldError(ValueError):
    """A validation error that belongs to the field at `path`, relative to the validated one."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def split_order(value: str) -> list[str]:
    return re.split(r"[, ]+", value)


def _validate_value(value: str, info: ValidationInfo) -> str:
    kind = info.data.get("kind")
    if value == ORIGINAL:
        raise ValueError(f"The value {ORIGINAL!r} is reserved: every slot already has it.")
    if kind == "image" and not re.fullmatch(r"(https://|/(?!/))[^\s\\]+", value):
        raise ValueError(f"An image URL must begin with https:// or /, got {value!r}.")
    if kind == "visibility" and value not in ("hidden", "shown"):
        raise ValueError(f"A visibility must be 'hidden' or 'shown', got {value!r}.")
    if kind == "order":
        positions = split_order(value)
        if set(positions) != {str(index + 1) for index in range(len(positions))}:
            raise ValueError(
                f"An order must list each position once, as in '3, 1, 2', got {value!r}."
            )
    return value


SlotValue = Annotated[SingleLineText, AfterValidator(_validate_value)]


class Slot(BaseModel):
    """The elements that match the CSS `selector`, and the alternative `values` to test on them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Annotated[SingleLineText, Field(max_length=40)]
    kind: SlotKind
    selector: SingleLineText
    values: tuple[SlotValue, ...] = Field(min_length=1)


def compute_value_id(value: str) -> str:
    """Return `value`, abbreviated with a hash if it is long. Any edit gives a new id."""
    if len(value) <= _MAX_VALUE_ID_LENGTH:
        return value
    digest = hashlib.sha256(value.encode()).hexdigest()[:8]
    return f"{value[:30]}…{value[-18:]} #{digest}"


class SiteLayout(BaseModel):
    """A site's slots. With no slots, every visitor gets the original page and is not recorded."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    url: SingleLineText | None = None  # the page that the editor previews
    slots: tuple[Slot, ...] = ()

    @field_validator("url")
    @classmethod
    def _validate_url(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[^\s#/][^\s#]*", url):
            raise ValueError(
                f"url must begin with http:// or https:// and contain no #, got {url!r}."
            )
        return url

    @model_validator(mode="after")
    def _validate_slots(self) -> Self:
        if self.slots:
            PageSpace.from_slots(self.choices)  # Checks the limits and duplicate values.
        for (first_index, first), (index, slot) in combinations(enumerate(self.slots), 2):
            if first.name == slot.name:
                message = (
                    f"Slots {first_index + 1} ({first.selector}) and {index + 1} ({slot.selector}) "
                    f"have the same name, {slot.name!r}."
                )
                raise FieldError(message, "slots", index, "name")
            if (first.kind, first.selector) == (slot.kind, slot.selector):
                message = (
                    f"The slots {first.name!r} and {slot.name!r} both change the {slot.kind} of "
                    f"{slot.selector}. Put their values in one slot."
                )
                raise FieldError(message, "slots", index, "selector")
        return self

    @property
    def choices(self) -> dict[str, list[str]]:
        """The value ids of each slot, ORIGINAL first: the `slots` argument of `Optimizer`."""
        return {slot.name: [ORIGINAL, *map(compute_value_id, slot.values)] for slot in self.slots}

    def list_changes(self, page: Mapping[str, str]) -> list[ElementChange]:
        """Return the changes that produce `page`. Original and removed values have none."""
        changes = self._change_by_choice
        return [changes[choice] for choice in page.items() if choice in changes]

    @cached_property
    def _change_by_choice(self) -> dict[tuple[str, str], ElementChange]:
        return {
            (slot.name, compute_value_id(value)): ElementChange(slot.kind, slot.selector, value)
            for slot in self.slots
            for value in slot.values
        }
