"""The authors of launches and stops, and the runs and plans that produced each design."""

import sqlalchemy as sa
from alembic import op

from geoab_tasks.warehouse.ddl import column, create_table, market_column
from geoab_tasks.warehouse.statements import load_sql

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    for table, verb in ("experiments", "launched"), ("experiment_stops", "stopped"):
        author = column("author", sa.Text, f"Who {verb} it; null if not recorded", null=True)
        op.add_column(table, author, schema="geoab")
    create_table(
        "geo_design_origins",
        "One row per design and geo run or plan that produced it; never changed",
        market_column(),
        column("design_id", sa.Text, "The design"),
        column("extraction_id", sa.BigInteger, "The extraction of the run or plan"),
        column("start_date", sa.Date, "The first day for which it was designed", null=True),
        key=["market", "design_id", "extraction_id"],
    )
    op.execute(load_sql("experiments/backfill_design_origins"))
