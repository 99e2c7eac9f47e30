"""One-sided tests, named metrics, weekly rows, roll-outs, and results by location."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column, create_table, market_column
from geoab_tasks.warehouse.statements import load_sql

revision = "0014"
down_revision = "0013"

METRIC = "orders, revenue or a metric that the market's config names"
METRIC_DEFINITION = "A named metric's settings in geoab.toml; null for orders and revenue"
COMMENTS = {
    ("experiments", "start_date"): "The first day of the test; in a roll-out, of its first wave",
    ("experiments", "metric"): f"What the verdict is on: {METRIC}",
    ("experiments", "method"): "The estimator of the counterfactual",
    ("experiments", "alpha"): "The chance of a false alarm, on the sides that alternative names",
    ("experiment_results", "metric"): METRIC,
    ("experiment_results", "p_value"): (
        "For the experiment's alternative. Before the planned end it is no ground for a decision"
    ),
    ("experiment_days", "metric"): METRIC,
    ("experiment_days", "date"): "The local day; with weekly rows, the week's first day",
    ("experiment_segment_results", "metric"): METRIC,
    ("experiment_segment_results", "p_value"): (
        "For the experiment's alternative, and corrected for the number of segments"
    ),
}


def create_float_column(name: str, comment: str) -> sa.Column[Any]:
    return column(name, sa.Double, comment, null=True)


def create_interval_columns(name: str, comment: str) -> list[sa.Column[Any]]:
    return [
        create_float_column(name, comment),
        create_float_column(f"{name}_low", "The low end of its interval"),
        create_float_column(f"{name}_high", "The high end of its interval"),
    ]


def add_columns(table: str, *columns: sa.Column[Any]) -> None:
    for new_column in columns:
        op.add_column(table, new_column, schema="geoab")


def upgrade() -> None:
    add_columns(
        "experiments",
        column(
            "alternative",
            sa.Text,
            "two-sided, greater or less. Intervals have the level 1 - alpha if it is two-sided, "
            "else 1 - 2 alpha",
            server_default="two-sided",
        ),
        column("period_days", sa.Integer, "1, or 7 for weekly rows", server_default="1"),
        column("group_by", sa.Text, "The grouping whose members share an arm", null=True),
        column(
            "exposed_starts",
            JSONB,
            "By location id, the first day of each member of a test group that is in neither arm",
            server_default="{}",
        ),
        column("metric_definition", sa.Text, METRIC_DEFINITION, null=True),
    )
    add_columns(
        "experiment_locations",
        column("start_date", sa.Date, "A test location's own first day", null=True),
    )
    add_columns(
        "experiment_results",
        create_float_column("standard_error", "Of the lift: the scale of its t distribution"),
        create_float_column("degrees_of_freedom", "Of that distribution"),
        column("is_money", sa.Boolean, "Whether the metric is an amount of money", null=True),
        column("metric_definition", sa.Text, METRIC_DEFINITION, null=True),
        *create_interval_columns(
            "cost_per_unit", "Spend per incremental unit; null for money, or if unbounded"
        ),
    )
    create_table(
        "experiment_location_results",
        "One row per experiment, revision, metric and started test location; never changed",
        market_column(),
        column("experiment", sa.Text, "The name that it was launched under"),
        column("revision", sa.Integer, "From 1, in the order in which they were written"),
        column("as_of", sa.Date, "The run that first found this revision"),
        column("metric", sa.Text, METRIC),
        column("location_id", sa.Text, "The test location"),
        column("start_date", sa.Date, "Its own first day"),
        column("is_final", sa.Boolean, "False until the test and its cooldown are over"),
        column(
            "verdict",
            sa.Text,
            "withheld if a diagnostic is blocking, so that the figures must not be used; else "
            "null, as no location is judged on its own",
            null=True,
        ),
        create_float_column("observed", "Its total from its own start to the end of the test"),
        create_float_column("predicted", "What it would have been with no test"),
        *create_interval_columns(
            "lift",
            "observed / predicted - 1; null if none of its days count. Each interval holds for "
            "its location alone, so some exclude the truth by chance",
        ),
        *create_interval_columns("incremental", "observed - predicted"),
        key=["market", "experiment", "revision", "metric", "location_id"],
    )
    for (table, name), comment in COMMENTS.items():
        op.alter_column(table, name, comment=comment, schema="geoab")
    op.execute(load_sql("experiments/location_results_schema"))
