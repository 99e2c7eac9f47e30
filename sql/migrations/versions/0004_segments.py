"""The segments DAG's tables, its reference models, and the list of erased users."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import (
    INSTANT,
    column,
    create_published_table,
    create_table,
    market_column,
)
from geoab_tasks.warehouse.statements import statement

revision = "0004"
down_revision = "0003"


def published(name: str, comment: str, *columns: Any, key: list[str]) -> None:
    create_published_table(name, comment, *columns, pipeline="segments", key=key)


def segment_id() -> sa.Column[Any]:
    return column("segment_id", sa.Integer, "The segment; it means the same from run to run")


def user_id() -> sa.Column[Any]:
    return column("user_id", sa.Text, "The customer")


def feature() -> sa.Column[Any]:
    return column("feature", sa.Text, "Such as recency, weekend_share or cuisine=Thai")


def model_columns() -> list[sa.Column[Any]]:
    return [
        column("signature", sa.Text, "Equal for models with the same categories and rules"),
        column("model", JSONB, "What `segments.Model.from_json` reads"),
    ]


def upgrade() -> None:
    published(
        "segment_assignments",
        "One row per customer with a segment; kept for segments.retention_days",
        user_id(),
        segment_id(),
        key=["user_id"],
    )
    published(
        "segment_exclusions",
        "One row per customer without a segment; kept for segments.retention_days",
        user_id(),
        column("reason", sa.Text, "inactive, no_valid_booking, too_few_bookings or fully_refunded"),
        key=["user_id"],
    )
    published(
        "segments",
        "One row per segment",
        segment_id(),
        column("name", sa.Text, "Made from its defining traits"),
        column("customers", sa.BigInteger, "How many it has"),
        column("revenue", sa.Double, "What they spent within history_days"),
        column("customer_share", sa.Double, "Of all customers with a segment"),
        column("revenue_share", sa.Double, "Of their revenue; null if there is none", null=True),
        column(
            "reference_overlap",
            sa.Double,
            "Jaccard's index with the reference's segment of this id; null for a new segment",
            null=True,
        ),
        key=["segment_id"],
    )
    published(
        "segment_profiles",
        "One row per segment and feature",
        segment_id(),
        feature(),
        column("mean", sa.Double, "Over the segment's customers"),
        column("overall_mean", sa.Double, "Over all customers with a segment"),
        column("z_score", sa.Double, "Their difference, in standard deviations"),
        column("trait_rank", sa.Integer, "1 for the most defining trait; null if none", null=True),
        key=["segment_id", "feature"],
    )
    published(
        "segment_features",
        "One row per feature: its screening, transform and drift",
        feature(),
        column("left_out_because", sa.Text, "Null if it is clustered on", null=True),
        column("johnson_family", sa.Text, "SU, SB or SL; SN if only standardised", null=True),
        column("weight", sa.Double, "Its weight in distances, at most 1", null=True),
        column("skew_before", sa.Double, "Its skewness"),
        column("skew_after", sa.Double, "Its skewness once transformed", null=True),
        column("mean", sa.Double, "Over the customers that were fitted"),
        column("reference_mean", sa.Double, "The same, for the reference model", null=True),
        column("drift", sa.Double, "Their difference, in standard deviations", null=True),
        key=["feature"],
    )
    published(
        "segment_k_scores",
        "One row per number of segments tried",
        column("k", sa.Integer, "The number of segments"),
        column("sse", sa.Double, "The sum of squared distances to the centres"),
        column("r_squared", sa.Double, "The share of variance between segments"),
        column("ccc", sa.Double, "The cubic clustering criterion"),
        column("small_segments", sa.Integer, "Segments below segments.small_share"),
        column("silhouette", sa.Double, "The mean silhouette, from -1 to 1"),
        column("stability", sa.Double, "Adjusted Rand index with fits to half of the customers"),
        column("is_chosen", sa.Boolean, "Whether this K was published"),
        key=["k"],
    )
    published(
        "segment_backtests",
        "One row per segment: how its members of backtest_days ago went on to book",
        segment_id(),
        column("customers", sa.BigInteger, "Its members then; a sample in a large market"),
        column("rebooked_share", sa.Double, "Of them, those who have booked since"),
        column("bookings_per_customer", sa.Double, "Their bookings since"),
        column("spend_per_customer", sa.Double, "Their spend since, before refunds"),
        key=["segment_id"],
    )
    published(
        "segment_migrations",
        "One row per pair of segments: where the backtest's customers are now",
        column("from_segment_id", sa.Integer, "Their segment backtest_days ago"),
        column("to_segment_id", sa.Integer, "Their segment now"),
        column("customers", sa.BigInteger, "How many; a sample in a large market"),
        key=["from_segment_id", "to_segment_id"],
    )
    published(
        "segment_models",
        "One row per run",
        column("k", sa.Integer, "The number of segments"),
        column("has_structure", sa.Boolean, "False if the customers show no natural groups"),
        column("reference_as_of", sa.Date, "The run whose ids these segments keep"),
        *model_columns(),
        key=[],
    )
    create_table(
        "segment_references",
        "One row per pinned model. A run follows the last one that has its signature",
        market_column(),
        sa.Column("reference_id", sa.BigInteger, sa.Identity(), comment="Grows with each pin"),
        column("as_of", sa.Date, "The run that fitted the model"),
        *model_columns(),
        column("reason", sa.Text, "first run, features changed or pinned"),
        column("pinned_at", INSTANT, "When it was pinned", server_default=sa.func.now()),
        key=["reference_id"],
    )
    op.execute(statement("segments/moves_view"))
    op.execute(
        statement(
            "publish/current_view", table="segment_moves", pipeline="segments", intraday=False
        )
    )
    create_table(
        "erased_users",
        "One row per user whom `geoab erase` removed, and whom loads and runs now skip",
        column("market", sa.Text, "The market, or * for all"),
        column("user_hash", sa.LargeBinary, "The SHA-256 of their id"),
        column("erased_at", INSTANT, "When they were first erased", server_default=sa.func.now()),
        key=["market", "user_hash"],
    )
