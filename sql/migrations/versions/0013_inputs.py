"""Named metrics, weekly rows and groupings in the tables that `geoab load` fills."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for table in ("orders", "daily_orders"):
        comment = "Its value of each named metric, by the metric's definition; null if blank"
        op.add_column(table, column("metric_values", JSONB, comment, null=True), schema="source")
    comment = "The days that the row covers: 1, or 7 if date is a week's first day"
    period_days = column("period_days", sa.SmallInteger, comment, server_default="1")
    op.add_column("daily_orders", period_days, schema="source")
    comment = "Its groupings and their platform region ids, by name"
    op.add_column("locations", column("extras", JSONB, comment, null=True), schema="source")
    comment = "One row per extra column of loaded bookings, visits or locations"
    op.create_table_comment("extra_columns", comment, schema="source")
    op.alter_column(
        "extra_columns", "input", comment="bookings, visits or locations", schema="source"
    )
