"""Plans and what-if runs, with their scenarios."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column, create_table, market_column

revision = "0016"
down_revision = "0015"


def build_extraction_column(parent_table: str) -> sa.Column[Any]:
    parent = sa.ForeignKey(f"geoab.{parent_table}.extraction_id", ondelete="CASCADE")
    return sa.Column("extraction_id", sa.BigInteger, parent, comment="The plan's extraction")


def upgrade() -> None:
    create_table(
        "plans",
        "One row per finished plan, or what-if run of the geo DAG",
        build_extraction_column("extractions"),
        market_column(),
        column("run_id", sa.Text, "The DAG run, or an id that `geoab plan` generated"),
        column("kind", sa.Text, "plan or what-if"),
        column("author", sa.Text, "The user who asked for it", null=True),
        column("request", JSONB, "The options that were set, as in a DAG run's conf"),
        column("as_of", sa.Date, "The plan saw only data before this"),
        column("start_date", sa.Date, "The first day that the scenarios are planned for"),
        column("metric", sa.Text, "orders, revenue or a named metric"),
        column("alternative", sa.Text, "two-sided, greater or less"),
        column("period_days", sa.Integer, "7 with weekly rows, otherwise 1"),
        column("summary", sa.Text, "The result in plain text; null until reported", null=True),
        column("html", sa.Text, "The self-contained report; null until reported", null=True),
        sa.UniqueConstraint("market", "run_id"),
        key=["extraction_id"],
    )
    create_table(
        "plan_scenarios",
        "One row per scenario of a plan, or design of a what-if run",
        build_extraction_column("plans"),
        market_column(),
        column("position", sa.Integer, "The row's order, from 1"),
        column("duration_days", sa.Integer, "The length of the test"),
        column("test_share", sa.Double, "The requested share, or else `actual_share`"),
        column("budget", sa.Double, "The requested budget", null=True),
        column("design_id", sa.Text, "The design, as `geoab experiment launch` takes it"),
        column("actual_share", sa.Double, "The test group's share of the market"),
        column("test_count", sa.Integer, "Locations in the test group"),
        column("mde", sa.Double, "The smallest detectable lift; 0.02 is 2%", null=True),
        column("incremental_needed", sa.Double, "`mde` in the metric's units", null=True),
        column("spend_needed", sa.Double, "What a lift of `mde` would cost", null=True),
        column("expected_lift", sa.Double, "The lift that the whole budget buys", null=True),
        column("power", sa.Double, "The chance of detecting `expected_lift`", null=True),
        column("break_even_chance", sa.Double, "The chance of showing break-even", null=True),
        column("is_testable", sa.Boolean, "Whether it passes the checks of a launch"),
        column("reason", sa.Text, "Why it is not testable", null=True),
        column("is_best", sa.Boolean, "Whether the report recommends it"),
        key=["extraction_id", "position"],
    )
    op.create_index(
        "plan_scenarios_by_design", "plan_scenarios", ["market", "design_id"], schema="geoab"
    )
    comment = "Mean orders a day over the 13 weeks before `as_of`; null in older designs"
    daily_orders = column("daily_orders", sa.Double, comment, null=True)
    op.add_column("geo_design_locations", daily_orders, schema="geoab")
    for table in "extractions", "validation_results":
        comment = "geo, segments, readout or site; plan for a plan or a what-if run"
        op.alter_column(table, "pipeline", comment=comment, schema="geoab")
