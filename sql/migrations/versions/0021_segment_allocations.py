"""The record of allocated segment ids, the medians behind names, and the backtest's overlap."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import INSTANT, column, create_table, market_column
from geoab_tasks.warehouse.statements import load_sql, render_sql

revision = "0021"
down_revision = "0019"

_NEW_COLUMNS = {
    "segment_profiles": ("median", "Over the segment's customers that were fitted"),
    "segment_backtests": (
        "overlap",
        "Jaccard's index of the held-out group and the segment; null if the run was not held out",
    ),
}


def upgrade() -> None:
    create_table(
        "segment_allocations",
        "One row per segment id that a market has ever published; append-only",
        market_column(),
        column("segment_id", sa.Integer, "No other segment gets it", autoincrement=False),
        column("as_of", sa.Date, "The run whose model defines the segment", null=True),
        column("signature", sa.Text, "That model's signature", null=True),
        column("model", JSONB, "That model; null if an earlier release did not keep it", null=True),
        column("allocated_at", INSTANT, "When it was recorded", server_default=sa.func.now()),
        key=["market", "segment_id"],
    )
    op.execute(load_sql("segments/allocations_schema"))
    for table, (name, comment) in _NEW_COLUMNS.items():
        op.add_column(table, column(name, sa.Double, comment, null=True), schema="geoab")
        # A view has the columns of its creation time. Replacing it preserves its grants.
        view = render_sql("publish/current_view", table=table, pipeline="segments", intraday=False)
        op.execute(view.replace("create view", "create or replace view"))
