"""What `geoab load` records to check the next file: lines, currencies, areas and extras."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column, create_table, market_column

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for table in ("orders", "bookings"):
        comment = "The lines behind amount, by which a later file continues or replaces it"
        op.add_column(table, column("loaded_lines", JSONB, comment, null=True), schema="source")
    is_chosen = column("is_chosen", sa.Boolean, "Whether --extra named it", server_default="false")
    op.add_column("extra_columns", is_chosen, schema="source")
    create_table(
        "currencies",
        "One row per input whose files named their currency",
        market_column(),
        column("input", sa.Text, "orders, daily_orders, spend or bookings"),
        column("currency", sa.Text, "An ISO 4217 code, or a symbol that several currencies share"),
        key=["market", "input"],
        schema="source",
    )
    create_table(
        "location_areas",
        "One row per location that a file named without its state or country",
        market_column(),
        column("input", sa.Text, "The input that was loaded"),
        column("area_column", sa.Text, "The header of the file's state or country column"),
        column("location_id", sa.Text, "The location's name"),
        column("area", sa.Text, "Its state or country, which later files must agree with"),
        key=["market", "input", "area_column", "location_id"],
        schema="source",
    )
