"""Site adaptation: layouts, visits, and what the site DAG publishes."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSON, JSONB

from geoab_tasks.warehouse.ddl import (
    INSTANT,
    column,
    create_published_table,
    create_table,
    market_column,
)

revision = "0006"
down_revision = "0005"


def cluster_column() -> sa.Column[Any]:
    return column("cluster_id", sa.Integer, "The cluster of visitors")


def upgrade() -> None:
    create_serving_tables()
    create_published_tables()


def create_serving_tables() -> None:
    create_table(
        "site_layouts",
        "One row per save in the editor; the highest version is live",
        market_column(),
        column("version", sa.Integer, "From 1"),
        column("saved_at", INSTANT, "When it was saved"),
        column("saved_by", sa.Text, "The Airflow user who saved it"),
        column("layout", JSONB, "The page's address, and its slots with their values"),
        key=["market", "version"],
    )
    create_table(
        "site_visits",
        "One row per page that `geoab serve` assigned; deleted after retention_days",
        market_column(),
        column("user_id", sa.Text(collation="C"), "The visitor"),
        column("visited_at", INSTANT, "When the page was assigned"),
        column("features", JSON, "What was known of the visitor then"),
        column("is_holdout", sa.Boolean, "Whether the visitor is held out"),
        column("holdout_share", sa.Double, "The chance of being held out"),
        column("cluster_id", sa.Integer, "The visitor's cluster"),
        column("variant_id", sa.Text, "The page's id"),
        column("page", JSON, "The value of each slot"),
        column("probability", sa.Double, "Of this page, given the cluster and is_holdout"),
        column("policy_as_of", INSTANT, "The run behind the policy, if any", null=True),
        column("layout_version", sa.Integer, "The layout that was live"),
        column("converted_at", INSTANT, "When the visit converted", null=True),
        key=["user_id", "market", "visited_at"],
    )
    op.create_index("site_visits_by_time", "site_visits", ["market", "visited_at"], schema="geoab")
    op.create_index(
        "site_visits_by_conversion",
        "site_visits",
        ["market", "converted_at"],
        schema="geoab",
        postgresql_where="converted_at is not null",
    )
    create_table(
        "site_secret",
        "The one key that signs assignments and previews; only the table's owner can read it",
        column("secret", sa.Text, "244 random bits"),
        key=["secret"],
    )
    # With no policy, a grant on the whole schema still shows other roles no row.
    op.execute("alter table geoab.site_secret enable row level security")
    op.execute("insert into geoab.site_secret select concat(gen_random_uuid(), gen_random_uuid())")


def create_published_tables() -> None:
    create_published_table(
        "site_policy",
        "One row per cluster and variant that it is shown",
        cluster_column(),
        column("variant_id", sa.Text, "A hash of the page's values, or its name in past logs"),
        column("page", JSONB, "The value of each slot"),
        column("probability", sa.Double, "The share of the cluster that gets this page"),
        pipeline="site",
        key=["cluster_id", "variant_id"],
    )
    create_published_table(
        "site_clusters",
        "One row per cluster of visitors, with its best page",
        cluster_column(),
        column("name", sa.Text, "What sets it apart"),
        column("share", sa.Double, "Its share of recent visitors"),
        column("visits", sa.BigInteger, "Counted visits, without the holdout's"),
        column("conversions", sa.BigInteger, "Their conversions"),
        column("variant_id", sa.Text, "Its best page so far"),
        column("page", JSONB, "The value of each slot on that page"),
        column("rate", sa.Double, "That page's estimated conversion", null=True),
        column("lift", sa.Double, "Over a page picked at random; 0.02 is 2%", null=True),
        column("lift_low", sa.Double, "The lower end of the lift's interval", null=True),
        column("lift_high", sa.Double, "Its upper end", null=True),
        column("probability_best", sa.Double, "The chance that no page is better"),
        column("is_winner", sa.Boolean, "Whether the evidence is enough to name it the winner"),
        column("verdict", sa.Text, "Why, or why not"),
        pipeline="site",
        key=["cluster_id"],
    )
    create_published_table(
        "site_days",
        "One row per day of counted live visits, and per holdout share in force that day",
        column("date", sa.Date, "The local day on which the visits began"),
        column("holdout_share", sa.Double, "The chance of being held out"),
        column("visits", sa.BigInteger, "Visits that got an adapted page"),
        column("conversions", sa.BigInteger, "Their conversions"),
        column("holdout_visits", sa.BigInteger, "Visits that were held out"),
        column("holdout_conversions", sa.BigInteger, "Their conversions"),
        pipeline="site",
        key=["date", "holdout_share"],
    )
    create_published_table(
        "site_results",
        "One row per run: the lift over the holdout",
        column("visits", sa.BigInteger, "All counted visits, with the holdout's"),
        column("conversions", sa.BigInteger, "Their conversions"),
        column("waiting_visits", sa.BigInteger, "Visits too recent to count"),
        column("waiting_conversions", sa.BigInteger, "Their conversions so far"),
        column("lift", sa.Double, "0.02 is 2%; null while conversions are too few", null=True),
        column("lift_low", sa.Double, "The lower end of its 90% interval", null=True),
        column("lift_high", sa.Double, "Its upper end", null=True),
        column("incremental", sa.Double, "Conversions gained", null=True),
        pipeline="site",
        key=[],
    )
    create_published_table(
        "site_checkpoints",
        "One row per run: what it has learned, which the next run and `geoab serve` take up",
        column("source", sa.Text, "live for served visits; logs for the visits input"),
        column("learning", JSONB, "The optimiser's options"),
        column("seen_until", INSTANT, "Visits and conversions before this have been seen"),
        column("counted_until", INSTANT, "Visits before this have been counted"),
        column("optimizer", sa.Text, "JSON for site.Optimizer.from_dict"),
        pipeline="site",
        key=[],
    )
