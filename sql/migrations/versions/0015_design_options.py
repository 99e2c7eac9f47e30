"""A design's direction and grouping, in the geo DAG's tables."""

import sqlalchemy as sa
from alembic import op

from geoab_tasks.warehouse.ddl import column
from geoab_tasks.warehouse.statements import render_sql

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    for table in "geo_assignments", "geo_design_locations":
        comment = "The location's group, if the design has `group_by`"
        op.add_column(table, column("group_name", sa.Text, comment, null=True), schema="geoab")
    for split_column in (
        column("alternative", sa.Text, "two-sided, greater or less", server_default="two-sided"),
        column("group_by", sa.Text, "The grouping whose members share an arm", null=True),
    ):
        op.add_column("geo_splits", split_column, schema="geoab")
    for table, name, comment in (
        ("geo_splits", "metric", "orders, revenue or a named metric"),
        ("geo_regions", "name", "The name of its largest location, or those of its groups"),
        ("geo_assignments", "region_name", "The name of the region"),
        ("geo_design_locations", "region_name", "The name of the region"),
    ):
        op.alter_column(table, name, comment=comment, schema="geoab")
    for table in "geo_assignments", "geo_splits":  # a view has the columns of its creation time
        view = render_sql("publish/current_view", table=table, pipeline="geo", intraday=False)
        op.execute(view.replace("create view", "create or replace view"))
