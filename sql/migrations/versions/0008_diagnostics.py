"""Diagnostics as rows."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column, create_table, market_column
from geoab_tasks.warehouse.statements import statement

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    staged = column("diagnostics", JSONB, "Diagnostics to publish with it", server_default="[]")
    op.add_column("extractions", staged, schema="geoab")
    create_table(
        "diagnostics",
        "One row per diagnostic of a published run",
        sa.Column(
            "extraction_id",
            sa.BigInteger,
            sa.ForeignKey("geoab.runs.extraction_id", ondelete="CASCADE"),
            comment="The published extraction",
        ),
        column("position", sa.Integer, "The order in which the run added them, from 1"),
        column("pipeline", sa.Text, "geo, segments, readout or site"),
        market_column(),
        column("as_of", sa.Date, "The local date of the run's cutoff"),
        column("experiment", sa.Text, "Null if it concerns the whole run", null=True),
        column("code", sa.Text, "A stable identifier of the condition"),
        column("severity", sa.Text, "info, warning, or blocking, which withholds the result"),
        column("location_ids", sa.ARRAY(sa.Text), "The locations concerned; may be empty"),
        column("start_date", sa.Date, "The first date concerned", null=True),
        column("end_date", sa.Date, "The last date concerned", null=True),
        column("message", sa.Text, "The description, with location names and dates"),
        key=["extraction_id", "position"],
    )
    op.execute(statement("publish/current_diagnostics_view"))
