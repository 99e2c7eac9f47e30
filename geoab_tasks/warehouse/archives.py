"""Verifies a backup file, and converts an older one to the current schema."""

import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, Engine

from geoab_tasks.errors import DataError
from geoab_tasks.warehouse.backup import (
    MANIFEST_NAME,
    Manifest,
    list_store_tables,
    read_sequences,
    write_backup,
)
from geoab_tasks.warehouse.copy import open_cursor
from geoab_tasks.warehouse.embedded import SUPERUSER, EmbeddedPostgres, find_program
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.migrate import get_revision, list_revisions, migrate
from geoab_tasks.warehouse.statements import load_sql

_PG_DUMP_SIGNATURE = b"PGDMP"
# What zipfile raises depends on which bytes are damaged.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


@dataclass(frozen=True)
class Archive:
    path: Path
    manifest: Manifest

    def replace_rows(self, connection: Connection) -> None:
        """Replace all rows of the archive's tables with its own, in the caller's transaction."""
        connection.execute(load_sql("backup/session"))
        cursor, tables = open_cursor(connection), self.manifest.tables
        existing_names = {table.name for table in list_store_tables(connection)}
        for table in tables:
            if table.name not in existing_names:  # A user-created table in the schema geoab.
                columns = ", ".join(map(" ".join, table.column_types.items()))
                cursor.execute(f"create table {table.name} ({columns})")
            # This suspends the write-once triggers, and blocks writers until the commit.
            cursor.execute(f"alter table {table.name} disable trigger user")
        for table in reversed(tables):
            # Unlike TRUNCATE, this lets readers see the old rows until the commit.
            cursor.execute(f"delete from {table.name}")
        with zipfile.ZipFile(self.path) as archive:
            for table in tables:
                with archive.open(table.name) as member:
                    cursor.copy_expert(f"copy {table.copy_target} from stdin", member, 1 << 20)
                if cursor.rowcount != (expected_count := self.manifest.row_counts[table.name]):
                    raise DataError(
                        f"The backup has {cursor.rowcount:,} rows of {table.name}, but its "
                        f"manifest lists {expected_count:,}. Nothing was restored."
                    )
                cursor.execute(f"alter table {table.name} enable trigger user")
                cursor.execute(f"analyze {table.name}")
        # Never decrease a sequence: XCom may hold an extraction_id from after the backup.
        for name, last_value in read_sequences(connection).items():
            if (value := self.manifest.sequences.get(name, 0)) > last_value:
                cursor.execute("select setval(%s, %s)", [name, value])


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Yield `path`, a geoab backup or a custom-format pg_dump, at the current schema revision.

    Migrations run in a temporary Postgres, so the real store keeps its tables, views and grants.
    Raises DataError if the file is damaged or a newer geoab wrote it.
    """
    with path.open("rb") as file:
        is_pg_dump = file.read(len(_PG_DUMP_SIGNATURE)) == _PG_DUMP_SIGNATURE
    archive = None if is_pg_dump else Archive(path, _read_verified_manifest(path))
    if archive and archive.manifest.revision == list_revisions()[0]:
        yield archive
        return
    with tempfile.TemporaryDirectory(prefix="geoab-") as directory:
        server, upgraded_path = EmbeddedPostgres(Path(directory)), Path(directory, "upgraded.zip")
        with server.lease():
            store = create_postgres_engine(get_embedded_url(server, "geoab"))
            if archive:
                migrate(store, archive.manifest.revision)
                with store.begin() as connection:
                    archive.replace_rows(connection)
            else:
                _run_pg_restore(store, path)
            migrate(store)
            config_text = archive.manifest.config_text if archive else None
            manifest = write_backup(store, upgraded_path, config_text=config_text)
        yield Archive(upgraded_path, manifest)


def _read_verified_manifest(path: Path) -> Manifest:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read(MANIFEST_NAME))
            absent_names = manifest.row_counts.keys() - archive.namelist()
            if damaged_name := archive.testzip() or min(absent_names, default=None):
                raise zipfile.BadZipFile(f"{damaged_name} is absent or fails its checksum")
    except (*_ZIP_ERRORS, KeyError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"{path} is not a complete geoab backup: {reason}. Nothing was restored."
        ) from None
    if manifest.revision not in list_revisions():
        raise DataError(
            f"A newer geoab wrote {path} (schema revision {manifest.revision}). "
            "Upgrade geoab to restore it."
        )
    return manifest


def _run_pg_restore(store: Engine, path: Path) -> None:
    # The owners and grantees are roles that the temporary server lacks.
    options = ("--no-owner", "--no-privileges", "--no-tablespaces", "--single-transaction")
    target = (f"--host={store.url.query['host']}", f"--username={SUPERUSER}", "--dbname=geoab")
    command = (find_program("pg_restore"), *options, *target, path.absolute())
    result = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
    if result.returncode:
        reason = result.stderr.strip().partition("\n")[0]  # Later lines may quote rows.
        raise DataError(f"{path} cannot be read: {reason}. Nothing was restored.")
    with store.connect() as connection:
        if not get_revision(connection):
            raise DataError(f"{path} has no geoab.schema_version, so it is not a results store.")
