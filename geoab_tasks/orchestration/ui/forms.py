"""Binds submitted values to a pydantic model, which also describes the fields to forms.html."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, HTTPException, Request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import FormData, ImmutableMultiDict

from geoab_tasks.errors import GeoabError
from geoab_tasks.orchestration.json_schema import get_field_schemas

MAX_FIELD_COUNT = 20_000  # a location picker has a field per location
MAX_FIELD_BYTES = 64 * 1024
FORM_ERROR_KEY = ""  # of an error that concerns no single field
_INPUT_TYPES = {"boolean": "checkbox", "date": "date", "integer": "number", "number": "number"}

Reason = Annotated[
    str,
    Field(title="Reason", min_length=1, max_length=2000),
    AfterValidator(lambda text: text.replace("\r\n", "\n")),  # browsers submit CRLF
]


class FormModel(BaseModel):
    """A field's `title` is its label, and its `description` the hint below it.

    Name a field after its CLI option: `Form.add_error` then puts the label for the option.
    """

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, allow_inf_nan=False)


M = TypeVar("M", bound=FormModel)


@dataclass(frozen=True)
class FormField:
    name: str
    label: str
    hint: str | None
    input_type: str
    choices: list[str]
    is_required: bool
    value: str
    error: str | None


class Form(Generic[M]):
    """The text that the user typed, kept to be shown again with its errors."""

    def __init__(self, model: type[M], values: Mapping[str, Any]) -> None:
        """`values` is a request's form or query, or a dict of initial values."""
        self.model = model
        items = values.multi_items() if isinstance(values, ImmutableMultiDict) else values.items()
        self.values = ImmutableMultiDict[str, str](
            [(name, str(value)) for name, value in items if value not in (None, "")]
        )
        self.errors: dict[str, str] = {}
        self._schemas = get_field_schemas(model)

    @property
    def status_code(self) -> int:
        return 422 if self.errors else 200

    def parse(self) -> M | None:
        """Return the validated values, or record the errors and return None. Blank is absent."""
        values = {
            name: self.values.getlist(name) if schema.get("type") == "array" else self.values[name]
            for name, schema in self._schemas.items()
            if name in self.values
        }
        try:
            return self.model.model_validate(values)
        except ValidationError as error:
            for details in error.errors():
                name = str(details["loc"][0]) if details["loc"] else FORM_ERROR_KEY
                self.errors.setdefault(name, details["msg"].removeprefix("Value error, "))
        return None

    def add_error(self, error: GeoabError | str, name: str = FORM_ERROR_KEY) -> None:
        """Record an error of a function that the CLI calls too, with labels for its options."""

        def replace_option(option: re.Match[str]) -> str:
            schema = self._schemas.get(option[1].replace("-", "_"))
            return f"“{schema['title']}”" if schema else option[0]

        self.errors[name] = re.sub(r"(?<![\w-])--(\w[\w-]*)", replace_option, str(error))

    def get_field(self, name: str) -> FormField:
        schema = self._schemas[name]
        default = schema.get("default")
        return FormField(
            name=name,
            label=schema["title"],
            hint=schema.get("description"),
            input_type=_INPUT_TYPES.get(schema.get("format") or schema.get("type", ""), "text"),
            choices=schema.get("enum", []),
            is_required=self.model.model_fields[name].is_required(),
            value=self.values.get(name, "" if default is None else str(default)),
            error=self.errors.get(name),
        )


async def _read_form_data(request: Request) -> FormData:
    form_data = await request.form(
        max_files=0, max_fields=MAX_FIELD_COUNT, max_part_size=MAX_FIELD_BYTES
    )
    if any("\0" in str(value) for _, value in form_data.multi_items()):
        raise HTTPException(422, "A field contains a NUL character, which Postgres cannot store.")
    return form_data


SubmittedValues = Annotated[FormData, Depends(_read_form_data)]
