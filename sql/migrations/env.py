"""Alembic's entry point. `geoab_tasks.warehouse.migrate` supplies the connection."""

from alembic import context

context.configure(
    context.config.attributes["connection"],
    version_table="schema_version",
    version_table_schema="geoab",
)
context.run_migrations()
