"""The tables that `geoab load` fills."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import INSTANT, column, create_table, market_column

revision = "0001"
down_revision = None


def source_table(name: str, comment: str, *columns: Any, key: list[str]) -> None:
    create_table(name, comment, market_column(), *columns, key=["market", *key], schema="source")


def upgrade() -> None:
    if not sa.inspect(op.get_bind()).has_schema("source"):
        op.execute("create schema source")
    source_table(
        "locations",
        "One row per place",
        column("location_id", sa.Text, "The place's id"),
        column("name", sa.Text, "Its name, which need not be unique", null=True),
        column("latitude", sa.Double, "Degrees north", null=True),
        column("longitude", sa.Double, "Degrees east", null=True),
        column("steerable", sa.Boolean, "Whether ads can target it; true if null", null=True),
        column("population", sa.Double, "Its inhabitants", null=True),
        column("google_id", sa.Text, "Its criteria id in Google Ads", null=True),
        column("meta_id", sa.Text, "Its city key at Meta", null=True),
        key=["location_id"],
    )
    source_table(
        "orders",
        "One row per order",
        column("order_id", sa.Text, "The order's id"),
        column("location_id", sa.Text, "A place, or a code in location_map", null=True),
        column("ordered_at", INSTANT, "When it was placed"),
        column("amount", sa.Double, "Its value before refunds", null=True),
        column("user_id", sa.Text, "The customer; null for a guest", null=True),
        column("cancelled_at", INSTANT, "When it was cancelled", null=True),
        column("refunded_amount", sa.Double, "What was paid back", null=True),
        key=["order_id"],
    )
    source_table(
        "daily_orders",
        "One row per day and place, in place of orders",
        column("date", sa.Date, "The local day"),
        column("location_id", sa.Text, "A place, or a code in location_map"),
        column("orders", sa.Double, "The number of orders"),
        column("revenue", sa.Double, "Their value", null=True),
        key=["date", "location_id"],
    )
    source_table(
        "spend",
        "One row per day, place and channel",
        column("date", sa.Date, "The local day"),
        column("location_id", sa.Text, "The place"),
        column("channel", sa.Text, "The advertising channel"),
        column("cost", sa.Double, "What was spent; null if unknown", null=True),
        key=["date", "location_id", "channel"],
    )
    source_table(
        "location_map",
        "One row per postcode or other small area",
        column("code", sa.Text, "The code that orders carry"),
        column("location_id", sa.Text, "The place that it belongs to"),
        key=["code"],
    )
    source_table(
        "bookings",
        "One row per booking",
        column("booking_id", sa.Text, "The booking's id"),
        column("user_id", sa.Text, "The customer; null for a guest", null=True),
        column("booked_at", INSTANT, "When it was made"),
        column("amount", sa.Double, "Its value; negative for a refund", null=True),
        column("cancelled_at", INSTANT, "When it was cancelled", null=True),
        column("extras", JSONB, "Its categorical columns, by name", null=True),
        key=["booking_id"],
    )
    source_table(
        "visits",
        "One row per past visit to the site",
        column("visit_id", sa.Text, "The visit's id"),
        column("visited_at", INSTANT, "When it began", null=True),
        column("variant", sa.Text, "The page that was shown"),
        column("converted", sa.Boolean, "Whether the visitor converted"),
        column("extras", JSONB, "The visitor's features, by name", null=True),
        key=["visit_id"],
    )
    source_table(
        "extra_columns",
        "One row per column that loaded bookings or visits had beyond geoab's own",
        column("input", sa.Text, "bookings or visits"),
        column("name", sa.Text, "The column's name"),
        column("left_out_because", sa.Text, "Null if the column is in use", null=True),
        key=["input", "name"],
    )
