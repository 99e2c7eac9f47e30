"""The geo DAG's tables: what each run publishes, and the designs, which are kept for good."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column, create_published_table, create_table, market_column

revision = "0003"
down_revision = "0002"


def design_id() -> sa.Column[Any]:
    return column("design_id", sa.Text, "The design, as `geoab experiment launch` takes it")


def verdict_columns() -> list[sa.Column[Any]]:
    return [
        design_id(),
        column("method", sa.Text, "search or zalando"),
        column("mde", sa.Double, "The smallest detectable lift; 0.02 is 2%", null=True),
        column("is_testable", sa.Boolean, "Whether a test on this split can be trusted"),
        column("reason", sa.Text, "Why it is not testable", null=True),
    ]


def location_columns() -> list[sa.Column[Any]]:
    return [
        design_id(),
        column("location_id", sa.Text, "The place"),
        column("name", sa.Text, "The place's name"),
        column("latitude", sa.Double, "Degrees north", null=True),
        column("longitude", sa.Double, "Degrees east", null=True),
        column("region_id", sa.Integer, "The region, which joins an arm as a whole", null=True),
        column("region_name", sa.Text, "The name of the region's largest place", null=True),
        column("arm", sa.Text, "test, control or excluded"),
        column("cell", sa.Integer, "The test cell, from 1", null=True),
        column("reason", sa.Text, "Why the place is excluded", null=True),
    ]


def published(name: str, comment: str, *columns: sa.Column[Any], key: list[str]) -> None:
    create_published_table(name, comment, *columns, pipeline="geo", key=key)


def write_once(name: str, comment: str, *columns: sa.Column[Any], key: list[str]) -> None:
    as_of = column("as_of", sa.Date, "The run that first published the design")
    create_table(name, comment, market_column(), as_of, *columns, key=["market", *key])


def upgrade() -> None:
    published(
        "geo_assignments",
        "One row per location, in the recommended split",
        *location_columns(),
        column("daily_orders", sa.Double, "Mean orders a day over the last 13 weeks"),
        column("cluster_id", sa.Integer, "The k-means cluster, from the largest", null=True),
        column("switch_rate", sa.Double, "Share of restarts in another cluster", null=True),
        key=["location_id"],
    )
    published(
        "geo_regions",
        "One row per region of the recommended split",
        column("region_id", sa.Integer, "The region"),
        column("name", sa.Text, "The name of its largest place"),
        column("arm", sa.Text, "test or control"),
        column("locations", sa.Integer, "How many places it has"),
        column("daily_orders", sa.Double, "Their mean orders a day over the last 13 weeks"),
        column("share", sa.Double, "Their share of the market's orders"),
        column("correlation", sa.Double, "With the other regions, over 13 weeks", null=True),
        column("correlation_year", sa.Double, "The same, over the last year", null=True),
        key=["region_id"],
    )
    published(
        "geo_splits",
        "One row per split: the recommended one, its runners-up, and the other method's",
        *verdict_columns(),
        column("rank", sa.Integer, "1 is the recommended split"),
        column("metric", sa.Text, "orders or revenue"),
        column("duration_days", sa.Integer, "The length of test that `mde` is for"),
        column("k", sa.Integer, "The number of regions"),
        column("test_locations", sa.Integer, "Places in the test group"),
        column("control_locations", sa.Integer, "Places in control"),
        column("test_share", sa.Double, "The test group's share of the market"),
        column("correlation", sa.Double, "Between the arms, over 13 weeks", null=True),
        column("correlation_year", sa.Double, "The same, over the last year", null=True),
        column("aa_lift", sa.Double, "The lift read on held-out days with no test", null=True),
        column("aa_p_value", sa.Double, "Its p-value, two-sided", null=True),
        column("imbalance", sa.Double, "0 if the test group mirrors the market, to 1", null=True),
        column("separation_km", sa.Double, "The least distance between the arms", null=True),
        column("incremental_needed", sa.Double, "`mde` in the metric's units", null=True),
        column("budget_needed", sa.Double, "What a lift of `mde` would cost", null=True),
        key=["design_id"],
    )
    published(
        "geo_power_curves",
        "One row per split and true lift",
        design_id(),
        column("lift", sa.Double, "The true lift"),
        column("power", sa.Double, "The chance that the test detects it"),
        key=["design_id", "lift"],
    )
    published(
        "geo_durations",
        "One row per split and length of test",
        design_id(),
        column("duration_days", sa.Integer, "The length of the test"),
        column("mde", sa.Double, "The smallest lift that it detects", null=True),
        key=["design_id", "duration_days"],
    )
    published(
        "geo_k_scores",
        "One row per K of the k-means sweep",
        column("k", sa.Integer, "The number of clusters"),
        column("sse", sa.Double, "Sum of squared distances to the centroids, in square km"),
        column("order_balance", sa.Double, "Coefficient of variation of the clusters' orders"),
        column("in_elbow_range", sa.Boolean, "Whether the SSE curve bends here"),
        column("is_chosen", sa.Boolean, "The K of `cluster_id`"),
        key=["k"],
    )
    published(
        "geo_search_scores",
        "One row per number of regions that the search tried",
        column("k", sa.Integer, "The number of regions"),
        column("mde", sa.Double, "Of its best split; null if none is feasible", null=True),
        key=["k"],
    )
    write_once(
        "geo_designs",
        "One row per design ever published; never changed",
        *verdict_columns(),
        column("split", JSONB, "The whole geo.Split"),
        key=["design_id"],
    )
    write_once(
        "geo_design_locations",
        "One row per design and location; never changed",
        *location_columns(),
        key=["design_id", "location_id"],
    )
