"""The charts of each experiment's current readout, so that its page need not draw them."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column, create_table, market_column

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    create_table(
        "experiment_charts",
        "One row per experiment: the charts of its current readout",
        market_column(),
        column("experiment", sa.Text, "The name that it was launched under"),
        column("revision", sa.Integer, "The revision that the charts show"),
        column("charts", JSONB, "SVG by chart name, for the experiment's page"),
        key=["market", "experiment", "revision"],
    )
