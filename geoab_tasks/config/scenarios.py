"""The validated scenarios of one plan: durations by test shares and budgets."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, Field, ValidationError, model_validator

from geoab_tasks.config.base import Settings
from geoab_tasks.config.design import MAX_TEST_DAYS
from geoab_tasks.errors import DataError, describe_validation_errors

MAX_DURATIONS = 12
MAX_TEST_SHARES = 8
MAX_BUDGETS = 12
MAX_SCENARIOS = 120

T = TypeVar("T")
_SortedSet = Annotated[tuple[T, ...], AfterValidator(lambda values: tuple(sorted(set(values))))]


class Scenarios(Settings):
    """The fields are described in `plan_scenarios`."""

    durations_days: _SortedSet[Annotated[int, Field(ge=1, le=MAX_TEST_DAYS)]]
    test_shares: _SortedSet[Annotated[float, Field(gt=0, lt=1)]] = ()
    budgets: _SortedSet[Annotated[float, Field(gt=0)]] = ()
    assumed_return: float | None = Field(None, gt=0)
    break_even_return: float = Field(1.0, gt=0)
    return_metric: str = "revenue"

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Validate the fields in `arguments` that are not None. Raise DataError if invalid."""
        values = {name: arguments.get(name) for name in cls.model_fields}
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            descriptions = "; ".join(describe_validation_errors(error))
            raise DataError(f"Invalid scenarios. {descriptions}.") from None

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        if not self.durations_days:
            raise ValueError("durations_days needs at least one value")
        limits = {
            "durations_days": MAX_DURATIONS,
            "test_shares": MAX_TEST_SHARES,
            "budgets": MAX_BUDGETS,
        }
        scenario_count = 1
        for name, limit in limits.items():
            if (value_count := len(getattr(self, name))) > limit:
                raise ValueError(f"{name} has {value_count} values, and the limit is {limit}")
            scenario_count *= value_count or 1
        if scenario_count > MAX_SCENARIOS:
            raise ValueError(
                f"the number of scenarios is {scenario_count}, and the limit is {MAX_SCENARIOS}"
            )
        return self
