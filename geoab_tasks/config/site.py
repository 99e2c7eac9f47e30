"""The settings under [markets.NAME.site]."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from geoab_tasks.config.base import Cron, Settings


def _normalize_origin(origin: str) -> str:
    """Return `origin` as in an Origin header: lower case, without a default port."""
    parts = re.fullmatch(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?/?", origin.lower())
    if not parts:
        raise ValueError(f"{origin!r} is not an origin such as 'https://shop.example.com'")
    scheme, host, port = parts.groups("")
    default_port = {"http": ":80", "https": ":443"}[scheme]
    return f"{scheme}://{host}{'' if port == default_port else port}"


Origin = Annotated[str, AfterValidator(_normalize_origin)]
AllocationMethod = Literal["thompson", "proportional"]
Objective = Literal["conversions", "revenue"]


class LearningSettings(Settings):
    """The options of `site.Optimizer`. A change retrains it from the retained visits."""

    method: AllocationMethod = "thompson"
    """Thompson sampling, or a genetic algorithm that shows pages in proportion to conversion."""
    objective: Objective = "conversions"
    """What to maximise per visit. "revenue" needs conversions that carry an amount."""
    recluster_every: int = Field(5_000, ge=1)
    """Visitors between clusterings of the map."""
    breed_every: int = Field(10_000, ge=1)
    """Visits between generations of pages, in the proportional method."""
    seed: int = Field(0, ge=0)
    """The seed of the optimiser's random draws."""


class Site(LearningSettings):
    schedule: Cron = "*/15 * * * *"
    """When the DAG runs, in the market's time zone."""
    origins: tuple[Origin, ...] = ()
    """The origins whose pages may call `geoab serve`, such as "https://shop.example.com"."""
    holdout_share: float = Field(0.1, ge=0, le=0.9)
    """The share of visitors who keep seeing the original page."""
    wait_minutes: int = Field(60, ge=0, le=43_200)
    """A visit is counted once it is this old. Most conversions should come within this time."""
    sticky_days: int = Field(7, ge=1)
    """Days for which a visitor keeps a page. All activity in that time is one visit."""
    conversion_days: int = Field(30, ge=1)
    """Days after its start in which a visit can convert."""
    retention_days: int = Field(90, ge=1, le=3650)
    """Days for which single visits, and each day's last run, are kept."""
    requests_per_minute: int = Field(600, ge=1)
    """The rate limit per client address and server process."""
    max_visits: int = Field(1_000_000, ge=100)
    """The most visits that one run learns from: the oldest live ones, or the newest logged."""
    demo_shop: bool = False
    """Whether `geoab serve` also serves the demo shop, whose visits are then recorded."""

    @model_validator(mode="after")
    def _validate_durations(self) -> Self:
        if not self.sticky_days <= self.conversion_days <= self.retention_days:
            raise ValueError(
                "sticky_days <= conversion_days <= retention_days must hold, got "
                f"{self.sticky_days}, {self.conversion_days} and {self.retention_days}"
            )
        return self

    @property
    def learning(self) -> LearningSettings:
        return LearningSettings(**self.model_dump(include=set(LearningSettings.model_fields)))
