"""What a plan or a what-if run asks for. The CLI, a DAG run's conf and the browser share these."""

import datetime as dt
import re
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from geoab_tasks.choices import Alternative
from geoab_tasks.config.base import Settings
from geoab_tasks.config.geo import Geo
from geoab_tasks.config.market import Market
from geoab_tasks.config.metrics import BUILT_IN_METRICS
from geoab_tasks.config.scenarios import Scenarios
from geoab_tasks.errors import ConfigError, DataError, describe_unknown_name
from geoab_tasks.formatting import format_list
from geoab_tasks.window import Window

LOCATION_ROLES = ("force_test", "force_control", "exclude")
# The names that a design's errors give to the values of a plan's lists.
_SINGULAR_NAMES = {"duration_days": "durations_days", "test_share": "test_shares"}
_NAME_PATTERN = re.compile(
    r"(?P<start>^)?(?<![\w.'])(?:geo\.(?=start=))?(?P<name>\w+)(?P<suffix>=| = |: | has )?",
    re.MULTILINE,
)
_ROLE_HINT = "Location ids, added to those of geoab.toml. A location named in both takes this role."

M = TypeVar("M", bound=BaseModel)


class InvalidRequestError(DataError):
    """`messages` is by field name. The key "" concerns no single field."""

    def __init__(self, messages: Mapping[str, str]) -> None:
        lines = (f"{name}: {text}" if name else text for name, text in messages.items())
        super().__init__("\n".join(lines))
        self.messages = messages


class DesignRequest(Settings):
    """None takes the configured value. Titles and descriptions are for Airflow's trigger form."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    as_of: dt.date | None = Field(None, title="As of")
    metric: str | None = Field(
        None, title="Metric", description="orders, revenue or a named metric."
    )
    start: dt.date | None = Field(None, title="Start", description="The test's first day.")
    alternative: Alternative | None = Field(
        None, title="Alternative", description="greater or less designs a one-sided test."
    )
    force_test: tuple[str, ...] = Field((), title="Force into test", description=_ROLE_HINT)
    force_control: tuple[str, ...] = Field((), title="Force into control", description=_ROLE_HINT)
    exclude: tuple[str, ...] = Field((), title="Exclude", description=_ROLE_HINT)

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Validate the `options` that are not None. Raises InvalidRequestError."""
        return _validate_model(cls, options)

    def to_options(self) -> dict[str, Any]:
        """Return the fields that are set, as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def resolve(self, market: Market, now: dt.datetime) -> tuple[Market, Window]:
        """Check all that needs no data, and return the settings and window of the run."""
        return self.apply(market), self.get_window(market, now)

    def get_window(self, market: Market, now: dt.datetime) -> Window:
        """Raises InvalidRequestError if `as_of` is in the future, or after `start`."""
        as_of = self.as_of or market.get_run_as_of("geo", now)
        try:
            window = Window.from_as_of(as_of, market.timezone)
            window.reject_future(market.latest_as_of.get("geo"))
        except ConfigError as error:
            raise InvalidRequestError({"": str(error)}) from None
        if self.start and self.start < window.date:
            message = (
                f"{self.start} is within the data that is read. Use {window.date} or later, "
                f"or set as_of to {self.start} or earlier."
            )
            raise InvalidRequestError({"start": message})
        if self.start and (self.start - window.date).days > market.geo.history_days:
            message = f"{self.start} is over {market.geo.history_days} days after {window.date}."
            raise InvalidRequestError({"start": message})
        return window

    def apply(self, market: Market) -> Market:
        """Return `market` with this request's geo settings. Raises InvalidRequestError."""
        metrics = (*BUILT_IN_METRICS, *market.metrics)
        if self.metric and self.metric not in metrics:
            message = describe_unknown_name("metric", self.metric, metrics)
            raise InvalidRequestError({"metric": message})
        settings = dict(market.geo)
        if self.metric not in (None, market.geo.metric) and market.geo.cost_per_incremental_unit:
            # That cost is per unit of the configured metric.
            settings |= {"cost_per_incremental_unit": None, "budget": None}
        settings |= self._get_overrides() | self._merge_roles(market.geo)
        return market.model_copy(update={"geo": _validate_model(Geo, settings)})

    def _get_overrides(self) -> dict[str, Any]:
        return self.model_dump(include=set(Geo.model_fields), exclude_none=True)

    def _merge_roles(self, settings: Geo) -> dict[str, tuple[str, ...]]:
        requested_ids: set[str] = set()
        for role in LOCATION_ROLES:
            if repeated_ids := requested_ids.intersection(getattr(self, role)):
                message = f"a location has one role, and {format_list(repeated_ids)} has several."
                raise InvalidRequestError({role: message})
            requested_ids.update(getattr(self, role))
        return {
            role: tuple(sorted({*getattr(settings, role)} - requested_ids | {*getattr(self, role)}))
            for role in LOCATION_ROLES
        }


class WhatIfRequest(DesignRequest):
    """A run of the geo DAG with other settings."""

    duration_days: int | None = Field(None, title="Duration in days", strict=True)
    test_share: tuple[float, ...] = Field(
        (), title="Test share", description="The minimum and maximum, such as [0.25, 0.30]."
    )
    budget: float | None = Field(
        None, title="Budget", description="It requires a cost in geoab.toml."
    )
    cells: int | None = Field(
        None, title="Cells", description="Test groups that share one control.", strict=True
    )

    @field_validator("test_share")
    @classmethod
    def _validate_bounds(cls, bounds: tuple[float, ...]) -> tuple[float, ...]:
        if len(bounds) not in (0, 2):
            raise ValueError(f"{list(bounds)} must be [minimum, maximum]")
        return bounds

    def _get_overrides(self) -> dict[str, Any]:
        return {name: value for name, value in super()._get_overrides().items() if value != ()}


class PlanRequest(DesignRequest):
    """A comparison of durations by test shares and budgets."""

    durations_days: tuple[int, ...] = Field(
        (), title="Durations in days", description="Such as [21, 28, 42]."
    )
    test_shares: tuple[float, ...] = Field(
        (), title="Test shares", description="Shares of the market, such as [0.2, 0.3]."
    )
    budgets: tuple[float, ...] = Field(
        (), title="Budgets", description="They require a cost in geoab.toml, or an assumed return."
    )
    assumed_return: float | None = Field(
        None, title="Assumed return", description="Incremental revenue per unit of spend."
    )
    break_even_return: float | None = Field(
        None, title="Break-even return", description="The return that pays for the spend."
    )
    return_metric: str | None = Field(
        None, title="Return metric", description="By default the metric if it is money, or revenue."
    )

    def build_scenarios(self, market: Market) -> Scenarios:
        """Fill in the defaults of `market`. Raises InvalidRequestError."""
        metric = self.metric or market.geo.metric
        return_metric = self.return_metric or (metric if market.is_money(metric) else "revenue")
        if not market.is_money(return_metric):
            names = filter(market.is_money, (*BUILT_IN_METRICS, *market.metrics))
            message = describe_unknown_name("amount of money", return_metric, names)
            raise InvalidRequestError({"return_metric": message})
        values = self.model_dump(include=set(Scenarios.model_fields)) | {
            "durations_days": self.durations_days or (market.geo.duration_days,),
            "return_metric": return_metric,
        }
        if self.break_even_return is None:
            values["break_even_return"] = market.readout.get_break_even_return(return_metric)
        return _validate_model(Scenarios, values)

    def apply(self, market: Market) -> Market:
        """Also set the longest duration, for which a plan's locations must be available."""
        longest_days = self.build_scenarios(market).durations_days[-1]
        market = super().apply(market)
        settings = market.geo.model_copy(update={"duration_days": longest_days})
        has_cost = settings.cost_per_incremental_order or settings.cost_per_incremental_unit
        if self.budgets and not (has_cost or self.assumed_return):
            message = (
                "a budget cannot be converted to a lift without a cost. Give assumed_return, or "
                "set geo.cost_per_incremental_order in geoab.toml."
            )
            raise InvalidRequestError({"budgets": message})
        return market.model_copy(update={"geo": settings})

    @field_validator("test_shares")
    @classmethod
    def _validate_shares(cls, shares: tuple[float, ...]) -> tuple[float, ...]:
        for share in shares:
            if not 0 < share < 1:
                raise ValueError(f"a share must be above 0% and below 100%, not {100 * share:g}%")
        return shares


def replace_field_names(message: str, labels: Mapping[str, str]) -> str:
    """Replace the Python names in a plan's error with `labels`: options, or a form's fields."""

    def replace_name(match: re.Match[str]) -> str:
        name = match["name"]
        label = labels.get(_SINGULAR_NAMES.get(name, name))
        # Without an underscore it may be an ordinary word.
        suffix = match["suffix"] or ""
        is_name = "_" in name or "=" in suffix or (match["start"] is not None and suffix)
        if not (label and is_name):
            return match[0]
        return label + (" " if "=" in suffix else suffix)

    message = re.sub(
        r"(?<=test_share = )\(([\d.]+), ([\d.]+)\)",
        lambda bounds: f"{100 * float(bounds[1]):.3g}% to {100 * float(bounds[2]):.3g}%",
        message.replace(" = []", " = none"),
    )
    return _NAME_PATTERN.sub(replace_name, message)


def _validate_model(model: type[M], values: Mapping[str, Any]) -> M:
    try:
        return model(**{name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        messages: dict[str, str] = {}
        for details in error.errors():
            name = str(details["loc"][0]) if details["loc"] else ""
            message = details["msg"].removeprefix("Value error, ")
            if details["type"] == "extra_forbidden":
                name, message = "", describe_unknown_name("key", name, model.model_fields)
            elif message.startswith("Input should"):
                message = f"{details['input']!r:.40}{message.removeprefix('Input')}"
            messages.setdefault(name, message if message.endswith((".", "?")) else f"{message}.")
        raise InvalidRequestError(messages) from None
