"""The options of a geo test's design, declared once for geoab.toml and for Python."""

import datetime as dt
from collections import Counter
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from geoab_tasks.choices import Alternative
from geoab_tasks.config.base import Settings, Share

DesignMethodName = Literal["search", "zalando"]

MAX_TEST_DAYS = 730
MAX_DESIGNS = 20
DEFAULT_TEST_SHARE = (0.25, 0.35)
DEFAULT_MULTI_CELL_TEST_SHARE = (0.35, 0.50)


class DesignSettings(Settings):
    """The default of an option that is None is a soft constraint; a value is a hard one."""

    # Ids are text, but postcodes and station numbers are often written without quotes.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    metric: str = "orders"
    """The column of `daily` that the test measures."""
    duration_days: int = Field(28, ge=1, le=MAX_TEST_DAYS)
    """The length of the test. With weekly rows it must be whole weeks."""
    start: dt.date | None = None
    """The planned first day. Without it, or once it has passed, the test starts at `as_of`.
    With weekly rows it is a week's first day, by default the first from `as_of` on."""
    alpha: float = Field(0.10, gt=0, lt=1)
    """The significance level: the probability of a false positive."""
    alternative: Alternative = "two-sided"
    """The effects that the test can show: `greater` only a rise, `less` only a fall. A one-sided
    test detects a smaller effect, and its intervals have the level 1 - 2 × `alpha`."""
    power: float = Field(0.80, ge=0.5, lt=1)
    """The probability of detecting a lift equal to the minimum detectable effect."""

    group_by: str | None = Field(None, min_length=1)
    """A grouping of the locations, such as `state`. Each group's members stay in one arm."""
    force_test: tuple[str, ...] = ()
    """Ids of locations that must be tested."""
    force_control: tuple[str, ...] = ()
    """Ids of locations that must be in control."""
    exclude: tuple[str, ...] = ()
    """Ids of locations that belong to neither arm."""
    exclude_dates: tuple[dt.date, ...] = ()
    """Dates to leave out of the history, such as an outage."""
    min_separation_km: float | None = Field(None, ge=0)
    """The minimum distance between locations in different arms. The search's default depends on
    the market's extent; `zalando` has none."""
    k: int | None = Field(None, ge=2)
    """The number of regions (`search`) or clusters (`zalando`). By default the method chooses."""

    test_share: tuple[Share, Share] | None = None
    """The minimum and maximum share of the market in all test cells, such as [0.25, 0.30]."""
    cells: int = Field(1, ge=1, le=10)
    """Test groups that share one control, each for its own campaign."""
    max_imbalance: Share | None = None
    """The maximum distance between a cell's mix of large, medium and small locations and the
    market's; 1 disables the limit."""
    max_targets_per_arm: int | None = Field(None, ge=1)
    """The ad platform's limit on locations in one campaign; with `group_by`, on groups."""
    cost_per_incremental_order: float | None = Field(None, gt=0)
    """The expected cost of an incremental order. With it, the report gives the budget needed.
    Orders are assumed to rise by the same percentage as `metric`."""
    cost_per_incremental_unit: float | None = Field(None, gt=0)
    """In its place, the expected cost of one incremental unit of `metric`, such as a sign-up."""
    budget: float | None = Field(None, gt=0)
    """The maximum cost of the test. It requires one of the two costs above."""
    seed: int = Field(0, ge=0)
    """The seed of every random choice."""

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        counts = Counter([*{*self.force_test}, *{*self.force_control}, *{*self.exclude}])
        if duplicates := sorted(location_id for location_id in counts if counts[location_id] > 1):
            raise ValueError(
                f"{duplicates[:5]} are in more than one of force_test, force_control, exclude"
            )
        if self.test_share and self.test_share[0] > self.test_share[1]:
            raise ValueError(f"test_share={list(self.test_share)} must be [minimum, maximum]")
        if self.alternative != "two-sided" and self.alpha >= 0.5:
            raise ValueError(f"alternative={self.alternative!r} requires alpha < 0.5")
        costs = self.cost_per_incremental_order, self.cost_per_incremental_unit
        cost_names = "cost_per_incremental_order or cost_per_incremental_unit"
        if all(costs):
            raise ValueError(f"set {cost_names}, not both")
        if self.budget and not any(costs):
            raise ValueError(f"budget={self.budget:g} requires {cost_names}")
        return self
