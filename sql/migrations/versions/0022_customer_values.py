"""The customer value tables."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column, create_published_table

revision = "0022"
down_revision = "0021"


def create_value_table(name: str, comment: str, *columns: Any, key: list[str]) -> None:
    create_published_table(name, comment, *columns, pipeline="segments", key=key)


def create_amount_column(name: str, comment: str) -> sa.Column[Any]:
    return column(name, sa.Double, f"{comment}; null if the bookings have no amounts", null=True)


def create_method_column() -> sa.Column[Any]:
    return column("method", sa.Text, "model, rfm (quintile score) or last_period (its spend)")


def create_tier_column() -> sa.Column[Any]:
    comment = "By expected value: top (5% of customers), high (15%), medium (30%) or low (50%)"
    return column("value_tier", sa.Text, comment)


def upgrade() -> None:
    create_value_table(
        "customer_values",
        "One row per customer, for the horizon after as_of; kept for segments.retention_days",
        column("user_id", sa.Text, "The customer"),
        column("purchase_probability", sa.Double, "Of at least one booking, from 0 to 1"),
        column("expected_bookings", sa.Double, "The mean number of bookings"),
        create_amount_column("expected_revenue", "The mean spend, net of refunds"),
        create_tier_column(),
        column("is_at_risk", sa.Boolean, "Valuable last year, and silent for unusually long"),
        create_amount_column("revenue_at_risk", "If at risk, usual minus expected spend; else 0"),
        key=["user_id"],
    )
    create_value_table(
        "segment_values",
        "One row per segment and value tier, with the sums of its customer_values",
        column("segment_id", sa.Integer, "The segment"),
        create_tier_column(),
        column("customers", sa.BigInteger, "How many it has"),
        column("expected_buyers", sa.Double, "How many are expected to book"),
        column("expected_bookings", sa.Double, "Their expected bookings"),
        create_amount_column("expected_revenue", "Their expected spend"),
        column("customers_at_risk", sa.BigInteger, "How many are at risk"),
        create_amount_column("revenue_at_risk", "Their revenue at risk"),
        key=["segment_id", "value_tier"],
    )
    create_value_table(
        "customer_value_scores",
        "One row per method, scored on a held-out last period",
        create_method_column(),
        column("holdout_days", sa.Integer, "The period's length"),
        column("capture", sa.Double, "The top-ranked fifth's share of spend", null=True),
        column("deviance", sa.Double, "Poisson; 0 is exact, 1 is one mean for all", null=True),
        column("total_error", sa.Double, "Forecast over actual total, minus 1", null=True),
        column("is_published", sa.Boolean, "Whether customer_values uses this method"),
        key=["method"],
    )
    create_value_table(
        "customer_value_deciles",
        "One row per method and tenth of the customers, in the held-out period",
        create_method_column(),
        column("decile", sa.Integer, "1 has the highest forecasts"),
        column("customers", sa.Double, "A tenth of those scored; ties are shared evenly"),
        column("expected_buyers", sa.Double, "How many were forecast to book"),
        column("buyers", sa.Double, "How many booked"),
        column("expected_bookings", sa.Double, "Their forecast bookings"),
        column("bookings", sa.Double, "Their actual bookings"),
        create_amount_column("expected_revenue", "Their forecast spend"),
        create_amount_column("revenue", "Their actual spend"),
        key=["method", "decile"],
    )
    create_value_table(
        "customer_value_models",
        "One row per run with a value forecast",
        create_method_column(),
        column("horizon_days", sa.Integer, "The forecast covers this many days from as_of"),
        column("model", JSONB, "The coefficients and thresholds that scored the customers"),
        key=[],
    )
