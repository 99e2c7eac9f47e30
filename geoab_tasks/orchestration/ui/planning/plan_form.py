"""The plan form: converts between the text of its fields and a PlanRequest's options."""

import datetime as dt
import uuid
from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, Field, field_validator
from starlette.datastructures import ImmutableMultiDict

from geoab_tasks.config import Market
from geoab_tasks.config.requests import (
    LOCATION_ROLES,
    InvalidRequestError,
    PlanRequest,
    WhatIfRequest,
    replace_field_names,
)
from geoab_tasks.formatting import format_count, format_money
from geoab_tasks.orchestration.ui.forms import FORM_ERROR_KEY, Form, FormModel
from geoab_tasks.orchestration.ui.number_fields import AmountList, DecimalNumber, NumberList

ALTERNATIVE_LABELS = {
    "two-sided": "A rise or a fall",
    "greater": "Only a rise",
    "less": "Only a fall",
}


class PlanForm(FormModel):
    model_config = ConfigDict(str_strip_whitespace=False)  # a location id may end in a space

    token: str = Field("", title="Form", max_length=64)  # identifies one display of the form
    metric: str | None = Field(None, title="Metric")
    alternative: str | None = Field(
        None, title="Effect to detect", description="A one-sided test detects a smaller one."
    )
    start: dt.date | None = Field(
        None, title="Start", description="If blank, as configured or else soonest."
    )
    durations_days: NumberList = Field(
        default_factory=list,
        title="Durations in days",
        description="Up to 12. With weekly data, whole weeks.",
    )
    test_shares: AmountList = Field(
        default_factory=list,
        title="Shares in percent",
        description="Up to 8 shares of the market to test.",
    )
    budgets: AmountList = Field(
        default_factory=list,
        title="Budgets",
        description="Up to 12. Each can choose its own share.",
    )
    assumed_return: DecimalNumber | None = Field(
        None, title="Assumed return", description="Incremental revenue per unit of spend."
    )
    break_even_return: DecimalNumber | None = Field(
        None, title="Break-even return", description="The return that pays for the spend."
    )
    return_metric: str | None = Field(None, title="Return metric")
    as_of: dt.date | None = Field(
        None, title="Data before", description="If blank, as for a geo run today."
    )
    locations: list[str] = Field(
        default_factory=list, title="Locations"
    )  # each is ROLE:LOCATION_ID

    @field_validator("test_shares")
    @classmethod
    def _convert_percentages(cls, percentages: list[float]) -> list[float]:
        if any(0 < percentage < 1 for percentage in percentages):
            raise ValueError("write 20 for 20%, not 0.2.")
        return [round(percentage / 100, 8) for percentage in percentages]

    def to_options(self, market: Market) -> dict[str, Any]:
        options = self.model_dump(exclude={"token", "locations"})
        for name in "metric", "alternative":  # a select has no blank for the configured value
            if options[name] == getattr(market.geo, name):
                del options[name]
        for entry in self.locations:
            role, _, location_id = entry.partition(":")
            if role not in LOCATION_ROLES:
                raise InvalidRequestError({"": f"A location has the unknown role {role!r}."})
            options.setdefault(role, []).append(location_id)
        return options


_LABELS = {
    name: str(field.title)
    for model in (WhatIfRequest, PlanRequest, PlanForm)
    for name, field in model.model_fields.items()
}


_SHORT_LABELS = {"duration_days": "Days", "durations_days": "Days", "test_shares": "Shares"}
_DESCRIPTION_ORDER = (*_SHORT_LABELS, *PlanForm.model_fields)


def create_form(market: Market, options: Mapping[str, Any]) -> Form[PlanForm]:
    """Fill in a new form. `options` may be the invalid conf of a failed run."""
    defaults = {
        "metric": market.geo.metric,
        "alternative": market.geo.alternative,
        "durations_days": [market.geo.duration_days],
    }
    items = [("token", uuid.uuid4().hex)]
    for name, value in (defaults | dict(options)).items():
        if name in LOCATION_ROLES:
            items += [("locations", f"{name}:{location_id}") for location_id in _to_list(value)]
        else:
            scale = 100 if name == "test_shares" else 1
            items.append((name, ", ".join(_format_value(item, scale) for item in _to_list(value))))
    return Form(PlanForm, ImmutableMultiDict(items))


def add_request_errors(form: Form[PlanForm], error: InvalidRequestError) -> None:
    for name, message in error.messages.items():
        if name and name not in PlanForm.model_fields:  # a location role, or a geo setting
            name, message = FORM_ERROR_KEY, f"{name}: {message}"
        form.add_error(translate_error(message), name)


def translate_error(message: str) -> str:
    """Put the form's labels for the Python names in a plan's error."""
    return replace_field_names(message, {name: f"“{label}”" for name, label in _LABELS.items()})


def describe_options(options: Mapping[str, Any], currency: str) -> dict[str, str]:
    """Return the text of each option, by its label."""
    descriptions = {}
    for name in dict.fromkeys(filter(options.__contains__, [*_DESCRIPTION_ORDER, *options])):
        values = _to_list(options[name])
        texts = [_format_value(value) for value in values]
        is_numeric = all(isinstance(value, int | float) for value in values)
        if name in LOCATION_ROLES:
            texts = [format_count(len(values), "location")]
        elif name.startswith("test_share") and is_numeric:
            texts = [f"{_format_value(value, 100)}%" for value in values]
        elif name.startswith("budget") and is_numeric:
            texts = [format_money(value, currency) for value in values]
        elif name == "alternative":
            texts = [ALTERNATIVE_LABELS.get(text, text) for text in texts]
        label = _SHORT_LABELS.get(name) or _LABELS.get(name, name)
        descriptions[label] = (" to " if name == "test_share" else ", ").join(texts)
    return descriptions


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _format_value(value: Any, scale: int = 1) -> str:
    return f"{value * scale:.12g}" if isinstance(value, int | float) else str(value)
