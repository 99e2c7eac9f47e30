"""Amendments, the verdict `withheld`, and results as planned and without the revenue cap."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import INSTANT, column, create_table, market_column
from geoab_tasks.warehouse.statements import statement

revision = "0009"
down_revision = "0008"

RESULT_COLUMNS = {
    "uncapped_lift": "For revenue: the lift with the test group's very large orders in full",
    "uncapped_incremental": "For revenue: the incremental, likewise",
    "planned_lift": "The lift without any amendment; null if there is none",
    "planned_lift_low": "The low end of its interval",
    "planned_lift_high": "The high end of its interval",
}
COMMENTS = {
    ("experiment_revisions", "verdict"): "pending, positive, negative, inconclusive or withheld",
    ("experiment_revisions", "caveats"): "The messages of its diagnostics",
    ("experiment_results", "verdict"): (
        "The sign of the lift, on the planned metric only; on any row, withheld means that a "
        "diagnostic is blocking and that the figures must not be used"
    ),
}


def upgrade() -> None:
    create_table(
        "experiment_amendments",
        "One row per amendment of an experiment; never changed",
        market_column(),
        column("experiment", sa.Text, "The name that it was launched under"),
        column("amendment", sa.Integer, "From 1, in the order in which they were made"),
        column("exclusions", JSONB, "Location-days that do not count: location_id, start, end"),
        column("extend_days", sa.Integer, "Days added to the test"),
        column("accepted_codes", JSONB, "Blocking diagnostics that are the campaign's own effect"),
        column("reason", sa.Text, "Why, in the author's words"),
        column("author", sa.Text, "Who made it"),
        column(
            "seen_through",
            sa.Date,
            "The last day that any earlier readout had counted; null if it came before a look",
            null=True,
        ),
        column("amended_at", INSTANT, "When it was made", server_default=sa.func.now()),
        key=["market", "experiment", "amendment"],
    )
    for name, default, comment in (
        ("analysis_version", "1", "The version of the method that gave these figures"),
        ("amendment_count", "0", "How many of the experiment's amendments it applies"),
    ):
        new_column = column(name, sa.Integer, comment, server_default=default)
        op.add_column("experiment_revisions", new_column, schema="geoab")
    for name, comment in RESULT_COLUMNS.items():
        op.add_column(
            "experiment_results", column(name, sa.Double, comment, null=True), schema="geoab"
        )
    verdict = column("planned_verdict", sa.Text, "The verdict without any amendment", null=True)
    op.add_column("experiment_results", verdict, schema="geoab")
    for (table, name), comment in COMMENTS.items():
        op.alter_column(table, name, comment=comment, schema="geoab")
    op.execute(statement("experiments/amendments_schema"))
