"""The values that the geo DAG's tasks exchange. The readout DAG stages ORDER_ARTIFACTS too."""

from dataclasses import dataclass, field
from typing import Any, Literal

from geoab_tasks.geo.data.split import Split
from geoab_tasks.geo.design.availability import Availability
from geoab_tasks.geo.design.method import Clusterings, Designs, KChoice
from geoab_tasks.geo.design.regions import Regions
from geoab_tasks.geo.design.results import AssessedDesign
from geoab_tasks.runs.artifacts import FrameArtifact, JsonArtifact


@dataclass(frozen=True)
class OrderSource:
    """What the market's source of orders provides."""

    is_daily: bool
    has_revenue: bool
    has_user_ids: bool
    has_cancellations: bool
    has_refunds: bool
    undated_refund_count: int = 0
    has_locations: bool = True  # False if the locations are the ids in the orders
    named_metrics: tuple[str, ...] = ()
    metric_errors: dict[str, str] = field(default_factory=dict)  # why the others are not staged
    period_days: int = 1  # 7 for weekly rows

    @property
    def metrics(self) -> tuple[str, ...]:
        """Every metric that can be measured."""
        return ("orders", *(["revenue"] if self.has_revenue else []), *self.named_metrics)


@dataclass(frozen=True)
class PlanOrigin:
    """Who asked for a plan or a what-if run, and for what."""

    kind: Literal["plan", "what-if"]
    run_id: str
    author: str | None
    options: dict[str, Any]  # from `DesignRequest.to_options`

    @property
    def overrides(self) -> set[str]:
        return self.options.keys() - {"as_of"}


DAILY_COLUMNS = ("date", "location_id", "orders", "revenue")
ROW_COUNT_COLUMNS = ("source_rows", "incomplete_rows", "blank_amounts")

# Each further column is a named metric.
ORDERS = FrameArtifact("orders", (*DAILY_COLUMNS, *ROW_COUNT_COLUMNS))
LOCATIONS = FrameArtifact(
    "locations", ("location_id", "name", "latitude", "longitude", "steerable")
)
DUPLICATE_ORDERS = FrameArtifact("duplicate_orders", ("example", "total"))
DUPLICATE_CODES = FrameArtifact("duplicate_codes", ("example", "total"))
ORDER_SOURCE = JsonArtifact("order_source", OrderSource)
ORDER_ARTIFACTS = (ORDERS, LOCATIONS, DUPLICATE_ORDERS, DUPLICATE_CODES, ORDER_SOURCE)

AVAILABILITY = JsonArtifact("availability", Availability)
# Empty if the orders have no user ids, or the market has no segments.
SEGMENT_MIX = FrameArtifact("segment_mix", ("location_id", "segment_id", "volume"))
DESIGN_INPUTS = (ORDERS, LOCATIONS, AVAILABILITY, SEGMENT_MIX)

# The stages of the configured method.
CLUSTERINGS = JsonArtifact("clusterings", Clusterings)
K_CHOICE = JsonArtifact("k_choice", KChoice)
REGIONS = JsonArtifact("regions", Regions)
SPLITS = JsonArtifact("splits", tuple[Split, ...])
CALIBRATED_DESIGNS = JsonArtifact("calibrated_designs", Designs)

COMPARED_DESIGNS = JsonArtifact("compared_designs", Designs)  # the other method's; may be empty
ASSESSED_DESIGNS = JsonArtifact("assessed_designs", list[AssessedDesign])

KMEANS_SCORES = FrameArtifact("kmeans_scores", ("k",))
KMEANS_CLUSTERS = FrameArtifact(
    "kmeans_clusters", ("location_id", "cluster_id", "switch_rate", "drift_km")
)
KMEANS_RESTARTS = FrameArtifact("kmeans_restarts", ("sse",))
KMEANS_SUMMARY = (KMEANS_SCORES, KMEANS_CLUSTERS, KMEANS_RESTARTS)

# Only in an extraction of the kind "plan".
PLAN_ORIGIN = JsonArtifact("plan_origin", PlanOrigin)
PLAN_TABLE = FrameArtifact("plan_table", ("design_id", "duration_days", "mde"))
PLAN_SPLITS = JsonArtifact("plan_splits", dict[str, Split])  # by design id
