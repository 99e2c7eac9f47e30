"""Request bodies. Postgres must accept every valid one, since one bad event fails its batch."""

from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictBool,
    StrictFloat,
    StringConstraints,
)
from pydantic_core.core_schema import custom_error_schema

from geoab_tasks.site.storage.failures import FailureReason
from geoab_tasks.site.visitors.encoding import MAX_CATEGORY_LENGTH
from geoab_tasks.site.visitors.feature_statistics import MAX_FEATURES

MAX_AMOUNT = 10**12  # also in static/snippet.js
_NO_CONTROL_CHARACTERS = r"^\P{Cc}*$"
_FEATURE_VALUE_ERROR = (
    "Input should be a finite number, a boolean, null, or a string of at most "
    f"{MAX_CATEGORY_LENGTH} characters without control characters"
)

_Text = Annotated[str, StringConstraints(pattern=_NO_CONTROL_CHARACTERS)]
UserId = Annotated[_Text, StringConstraints(min_length=1, max_length=128)]
FeatureName = Annotated[_Text, StringConstraints(min_length=1, max_length=40)]
Category = Annotated[_Text, StringConstraints(max_length=MAX_CATEGORY_LENGTH)]
FeatureValue = Annotated[
    Category | StrictBool | StrictFloat | None,
    # Reports one error for the value, instead of one per member of the union.
    GetPydanticSchema(
        lambda source_type, handler: custom_error_schema(
            handler(source_type), "feature_value", custom_error_message=_FEATURE_VALUE_ERROR
        )
    ),
]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class AssignRequest(RequestBody):
    user_id: UserId
    features: dict[FeatureName, FeatureValue] = Field(default_factory=dict, max_length=MAX_FEATURES)


class TokenRequest(RequestBody):
    token: str


class ConvertRequest(TokenRequest):
    amount: Annotated[StrictFloat, Field(ge=0, le=MAX_AMOUNT)] | None = None


class FailuresRequest(TokenRequest):
    failed_slots: dict[_Text, FailureReason]  # by slot name
