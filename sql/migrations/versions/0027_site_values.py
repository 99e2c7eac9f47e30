"""Each slot value's effect, and whether to keep it."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from geoab_tasks.warehouse.ddl import column, create_published_table

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    create_published_table(
        "site_values",
        "One row per value of a slot: its effect on the objective, and whether to keep it",
        column("slot", sa.Text, "The slot's name; variant for past logs"),
        column("value", sa.Text, "The value as in a page, where a long one is abbreviated"),
        column("full_value", sa.Text, "The value in full"),
        column("is_original", sa.Boolean, "Whether effects in its slot are relative to it"),
        column("probability", sa.Double, "The share of visitors that the policy gives it"),
        column("visits", sa.BigInteger, "Counted visits, without the holdout's"),
        column("conversions", sa.BigInteger, "Their conversions"),
        column("effect", sa.Double, "Over all visitors; 0.02 is 2%; null at first", null=True),
        column("effect_low", sa.Double, "The lower end of its interval", null=True),
        column("effect_high", sa.Double, "Its upper end", null=True),
        column("decision", sa.Text, "keep, drop or open"),
        column(
            "visits_needed",
            sa.Double,
            "A low estimate of the further adapted visits until a decision. Infinity if "
            "over 32 times those so far; null if it is decided or has too few visits",
            null=True,
        ),
        column("days_needed", sa.Double, "Those visits at the last week's rate", null=True),
        column(
            "clusters",
            JSONB,
            "A list with each cluster_id, its effect, effect_low and effect_high, and is_best",
        ),
        pipeline="site",
        key=["slot", "value"],
    )
