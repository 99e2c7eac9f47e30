"""The change in spend on days whose orders do not count."""

import sqlalchemy as sa
from alembic import op

from geoab_tasks.warehouse.ddl import column

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    comment = "The further change in spend on days whose orders do not count; null if negligible"
    uncounted_spend = column("uncounted_spend", sa.Double, comment, null=True)
    op.add_column("experiment_results", uncounted_spend, schema="geoab")
    # A view has the columns of its creation time.
    op.execute(
        "create or replace view geoab.current_experiment_results as "
        "select * from geoab.experiment_results where (market, experiment, revision) in "
        "(select market, experiment, revision from geoab.current_experiment_readouts)"
    )
