"""The settings of a market's geo DAG: the design options, and how the DAG applies them."""

from typing import Self

from pydantic import Field, model_validator

from geoab_tasks.config.base import Cron
from geoab_tasks.config.design import MAX_DESIGNS, DesignMethodName, DesignSettings

_SEARCH_ONLY_OPTIONS = ("test_share", "cells", "max_imbalance", "max_targets_per_arm", "budget")


class Geo(DesignSettings):
    metric: str = "orders"
    """What the test measures, net of cancellations: `orders`, `revenue` or a named metric."""

    schedule: Cron = "0 3 * * 1"
    """When the DAG runs, in the market's time zone."""
    method: DesignMethodName = "search"
    """`search` picks the split that detects the smallest lift; `zalando` tests the largest of a
    few k-means regions. The report shows what each would detect."""
    history_days: int = Field(730, ge=28, le=3660)
    """Days before `as_of` that are read."""
    designs: int = Field(3, ge=1, le=MAX_DESIGNS)
    """How many of the search's best splits are published."""

    max_k: int = Field(20, ge=2, le=50)
    """The largest K of the k-means sweep."""
    restarts: int = Field(1000, ge=10, le=10_000)
    """Restarts of k-means from which the clusters' stability is estimated."""
    min_region_daily_orders: float = Field(100, ge=0)
    """`zalando` merges a cluster with fewer orders a day into the nearest one."""

    @model_validator(mode="after")
    def _validate_method(self) -> Self:
        if self.method == "zalando":
            for option in _SEARCH_ONLY_OPTIONS:
                if getattr(self, option) != Geo.model_fields[option].default:
                    raise ValueError(f'{option} requires method = "search", not "zalando"')
        return self
