"""Applies schema migrations to the results store."""

from functools import cache

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, inspect, text

from geoab_tasks import resources
from geoab_tasks.errors import ConfigError
from geoab_tasks.warehouse.statements import acquire_lock

VERSION_TABLE = {"version_table": "schema_version", "version_table_schema": "geoab"}


def migrate(store: Engine, revision: str = "head") -> None:
    """Apply the pending migrations up to `revision` in one transaction.

    An up-to-date store is only read. Raises ConfigError if the store's revision is unknown.
    """
    config, revisions = _build_config(), list_revisions()
    with store.begin() as connection:
        acquire_lock(connection, "migrate")
        current_revision = get_revision(connection)
        if current_revision == revisions[0]:
            return
        if current_revision and current_revision not in revisions:
            raise ConfigError(
                f"A newer geoab wrote this results store (schema revision {current_revision}). "
                "Upgrade geoab to use it."
            )
        if not inspect(connection).has_schema("geoab"):
            connection.execute(text("create schema geoab"))
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


def get_revision(connection: Connection) -> str:
    """Return the store's schema revision, or "" if no migration has been applied."""
    return MigrationContext.configure(connection, opts=VERSION_TABLE).get_current_revision() or ""


@cache  # each page checks the revision
def list_revisions() -> tuple[str, ...]:
    """Return the revisions in this version of geoab, newest first."""
    scripts = ScriptDirectory.from_config(_build_config())
    return tuple(script.revision for script in scripts.walk_revisions())


def _build_config() -> Config:
    config = Config()
    config.set_main_option(
        "script_location", str(resources.SQL_DIRECTORY / "migrations").replace("%", "%%")
    )
    return config
