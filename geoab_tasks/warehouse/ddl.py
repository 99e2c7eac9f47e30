"""Table builders for migrations. Released migrations depend on their names and behaviour."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.types import TypeEngine

from geoab_tasks.warehouse.statements import load_sql

INSTANT = sa.DateTime(timezone=True)


def column(
    name: str,
    column_type: TypeEngine[Any] | type[TypeEngine[Any]],
    comment: str,
    *,
    null: bool = False,
    **kwargs: Any,
) -> sa.Column[Any]:
    return sa.Column(name, column_type, comment=comment, nullable=null, **kwargs)


def market_column() -> sa.Column[Any]:
    return column("market", sa.Text, "The market's name in geoab.toml")


def create_table(
    name: str, comment: str, *columns: Any, key: Sequence[str], schema: str = "geoab"
) -> None:
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key), schema=schema, comment=comment)


def create_published_table(
    name: str, comment: str, *columns: Any, pipeline: str, key: Sequence[str]
) -> None:
    """Create a table partitioned by market and `as_of`, and its `current_` view."""
    intraday = pipeline == "site"
    as_of = column("as_of", INSTANT if intraday else sa.Date, "The run saw only data before this")
    create_table(name, comment, market_column(), as_of, *columns, key=["market", "as_of", *key])
    op.execute(load_sql("publish/current_view", table=name, pipeline=pipeline, intraday=intraday))
