"""A market's named metrics: sums and counts besides orders and revenue."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from geoab_tasks.config.base import Settings

BUILT_IN_METRICS = ("orders", "revenue")
# In lower case. `count` skips the orders whose column has one of these values, or is null.
UNCOUNTED_VALUES = (
    *("", "-", "n/a", "na", "none", "null"),
    *("0", "0.0", "0.00", "f", "false", "n", "no"),
)
# A metric is a column of the staged frames, which have these columns too.
_RESERVED_NAMES = (
    *BUILT_IN_METRICS,
    *("date", "location_id", "segment_id", "user_id"),
    *("source_rows", "incomplete_rows", "blank_amounts"),
)


class Metric(Settings):
    sum: str | None = Field(None, min_length=1)
    """A numeric column of the orders or daily orders, which is summed."""
    count: str | None = Field(None, min_length=1)
    """A column of the orders. An order counts if it has a value other than false, no or 0."""
    first_orders: bool = False
    """Whether to count each `user_id`'s first order that is not cancelled: new customers."""
    equals: str | None = Field(None, min_length=1)
    """With `count`, the only value that counts. Case is ignored."""
    money: bool = False
    """With `sum`, whether it is in the market's currency, so that reports show its return."""
    blank_is_zero: bool = False
    """With `sum`, whether a blank means 0. Otherwise a blank is an error."""
    per: Literal["line", "order"] | None = None
    """With `sum`, whether each `line` of a loaded order has its own value, or repeats that of
    the `order`. Required only if the file does not show which."""

    @property
    def column(self) -> str | None:
        """The source column, or None for `first_orders`."""
        return self.sum or self.count

    @property
    def storage_key(self) -> str:
        """The key of loaded values. It follows the definition, so an edit finds no stale values."""
        column = (self.column or "").casefold()
        if self.count:
            return f"count:{column}={self.equals.lower()}" if self.equals else f"count:{column}"
        return f"order_sum:{column}" if self.per == "order" else f"sum:{column}"

    @model_validator(mode="after")
    def _validate_definition(self) -> Self:
        if [bool(self.sum), bool(self.count), self.first_orders].count(True) != 1:
            raise ValueError("set exactly one of `sum`, `count` and `first_orders`")
        if self.equals and not self.count:
            raise ValueError("`equals` requires `count`")
        for option in ("money", "blank_is_zero", "per"):
            if getattr(self, option) and not self.sum:
                raise ValueError(f"`{option}` requires `sum`")
        return self


def _validate_name(name: str) -> str:
    if not re.fullmatch(r"[^\W\d_][\w-]{0,39}", name):
        raise ValueError(
            "a metric's name must begin with a letter, and have at most 40 letters, digits, "
            "underscores and hyphens"
        )
    if name.casefold() in _RESERVED_NAMES:
        raise ValueError(f"the name {name!r} is reserved. Choose another name for the metric")
    return name


MetricName = Annotated[str, AfterValidator(_validate_name)]
