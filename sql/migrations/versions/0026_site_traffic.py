"""Conversion amounts, slots that could not be applied, and traffic that is excluded."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import INSTANT, column, create_published_table
from geoab_tasks.warehouse.statements import render_sql

revision = "0026"
down_revision = "0025"

_NEW_COLUMNS: dict[str, list[tuple[str, Any, str]]] = {
    "site_visits": [
        ("amount", sa.Double, "The conversion's amount, as the site reported it"),
        ("failed_slots", JSONB, "Each slot that the snippet could not apply, with the reason"),
    ],
    "site_days": [
        ("revenue", sa.Double, "The amounts of the adapted visits, with outliers capped"),
        ("holdout_revenue", sa.Double, "The same for the holdout"),
    ],
    "site_results": [
        ("revenue_lift", sa.Double, "Of revenue per visit; null without enough amounts"),
        ("revenue_lift_low", sa.Double, "The lower end of its 90% interval"),
        ("revenue_lift_high", sa.Double, "Its upper end"),
        ("incremental_revenue", sa.Double, "Revenue gained"),
    ],
    "site_checkpoints": [
        ("traffic", sa.Text, "JSON: the usual traffic, the exclusions, and totals for the lift"),
        ("layout_version", sa.Integer, "The layout that the optimiser has"),
    ],
}


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, column_type, comment in columns:
            op.add_column(table, column(name, column_type, comment, null=True), schema="geoab")
    for table in "site_days", "site_results", "site_checkpoints":
        # A view has the columns of its creation time.
        view = render_sql("publish/current_view", table=table, pipeline="site", intraday=True)
        op.execute(view.replace("create view", "create or replace view"))
    create_published_table(
        "site_exclusions",
        "One row per episode of traffic that is excluded from learning and from the lift",
        column("episode", sa.Integer, "From 1, in order of time"),
        column("started_at", INSTANT, "No excluded visit began before this"),
        column("ended_at", INSTANT, "All began before this"),
        column("reason", sa.Text, "burst, no_conversions or volume"),
        column("description", sa.Text, "Which visits, and why"),
        column("visits", sa.BigInteger, "Excluded visits, with the holdout's"),
        column("conversions", sa.BigInteger, "Excluded conversions"),
        pipeline="site",
        key=["episode"],
    )
