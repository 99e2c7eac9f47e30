"""Standard terms in the comments of tables and columns."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

TABLES_BY_SCHEMA = {
    "geoab": (
        "experiment_locations",
        "geo_assignments",
        "geo_design_locations",
        "geo_k_scores",
        "geo_regions",
        "geo_splits",
        "validation_results",
    ),
    "source": ("daily_orders", "location_map", "locations", "orders", "spend"),
}
REPLACEMENTS = {
    r"(?<!in )\bplace(s?)\b": r"location\1",
    r"\bPlaces\b": "Locations",
    "runners-up": "alternatives",
    "the SSE curve bends here": "K is in the elbow range of the SSE curve",
    "dirt within its limit": "a share of invalid rows within its limit",
}


def replace_terms(comment: str) -> str:
    for pattern, replacement in REPLACEMENTS.items():
        comment = re.sub(pattern, replacement, comment)
    return comment


def upgrade() -> None:
    inspector = sa.inspect(op.get_bind())
    for schema, tables in TABLES_BY_SCHEMA.items():
        for table in tables:
            if comment := inspector.get_table_comment(table, schema)["text"]:
                op.create_table_comment(table, replace_terms(comment), schema=schema)
            for column in inspector.get_columns(table, schema):
                if (comment := column["comment"]) and replace_terms(comment) != comment:
                    op.alter_column(
                        table, column["name"], comment=replace_terms(comment), schema=schema
                    )
