"""Withdrawals of published runs, which the `current_` views leave out."""

import sqlalchemy as sa
from alembic import op

from geoab_tasks.warehouse.ddl import INSTANT, column, create_table, market_column
from geoab_tasks.warehouse.statements import render, statement

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    create_table(
        "withdrawals",
        "One row per withdrawn run; append-only",
        column("extraction_id", sa.BigInteger, "The withdrawn extraction", autoincrement=False),
        column("pipeline", sa.Text, "geo, segments, readout or site"),
        market_column(),
        column("as_of", sa.Date, "The local date of the run's cutoff"),
        column("cutoff", INSTANT, "The run saw only data before this instant"),
        column("author", sa.Text, "Who withdrew it"),
        column("reason", sa.Text, "Why it was withdrawn"),
        column("withdrawn_at", INSTANT, "When it was withdrawn", server_default=sa.func.now()),
        key=["extraction_id"],
    )
    op.execute(statement("publish/withdrawals_schema"))
    # The released definition, over the runs that are not withdrawn.
    moves_view = render("segments/moves_view").replace("create view", "create or replace view")
    op.execute(moves_view.replace("geoab.runs", "geoab.active_runs"))
