import itertools
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psycopg2
import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from geoab_tasks.errors import DataError
from geoab_tasks.loading import load
from geoab_tasks.runs.artifacts import FrameArtifact
from geoab_tasks.warehouse import backup
from geoab_tasks.warehouse.archives import open_archive
from geoab_tasks.warehouse.backup import list_other_tables, write_backup
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from geoab_tasks.warehouse.erasure import erase
from geoab_tasks.warehouse.migrate import migrate
from geoab_tasks.warehouse.restore import restore_backup
from tests.services import wait_until
from tests.support import execute_sql, make_market, run_query, run_tasks
from tests.upgrade.support import fill_released_store, list_columns, read_rows, run_program

_database_numbers = itertools.count()


def create_database(server):
    """Create a database without a schema. Its migration generates new keys, unlike `store`."""
    return create_postgres_engine(get_embedded_url(server, f"backup_{next(_database_numbers)}"))


def restore_file(store, path, **options):
    with open_archive(path) as archive:
        restore_backup(store, archive, **options)


def load_bookings(store, *user_ids):
    """Load one booking per id, and return the ids that were accepted."""
    rows = {"booking_id": [f"new {user_id}" for user_id in user_ids], "user_id": user_ids}
    bookings = pd.DataFrame(rows).assign(booked_at="2026-11-15 12:00", amount=5.0)
    load(store, make_market(), "bookings", bookings)
    stored = run_query(store, "select user_id from source.bookings where booking_id ~ '^new'")
    return sorted(stored["user_id"])


def rewrite_member(source_path, target_path, name, transform):
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile(target_path, "w") as target:
        for member in source.namelist():
            content = source.read(member)
            target.writestr(member, transform(content) if member == name else content)


@pytest.fixture(scope="module")
def original(server):
    store = create_database(server)
    fill_released_store(store)
    migrate(store)
    artifact, rows = FrameArtifact("users", ("user_id",)), pd.DataFrame({"user_id": ["u9"]})
    run_tasks(store, "segments", "2026-11-16", lambda run, _: run.write_frame(artifact, rows))
    return store


@pytest.fixture(scope="module")
def backup_path(original, tmp_path_factory):
    path = tmp_path_factory.mktemp("backup") / "geoab.zip"
    write_backup(original, path)
    return path


def test_backup_covers_exactly_the_migrated_tables(store):
    execute_sql(store, "create table source.of_another_tool (market text)")
    with store.connect() as connection:
        assert list_other_tables(connection) == ["source.of_another_tool"]


def test_restore_recovers_all_rows_and_keeps_views_grants_and_triggers(
    original, backup_path, server
):
    admin = create_database(server)
    execute_sql(
        admin,
        """create role restoring_writer login;
        alter role restoring_writer set datestyle = 'German';
        create role restoring_analyst login;
        create schema geoab authorization restoring_writer;
        create schema source authorization restoring_writer""",
    )
    store = create_postgres_engine(admin.url.set(username="restoring_writer"))
    migrate(store)
    execute_sql(
        admin,
        """create view public.tests as select experiment from geoab.experiments;
        grant select on public.tests to restoring_analyst""",
    )

    restore_file(store, backup_path)
    assert read_rows(admin) == read_rows(original)
    assert backup_path.stat().st_mode & 0o777 == 0o600
    analyst = create_postgres_engine(admin.url.set(username="restoring_analyst"))
    assert len(run_query(analyst, "table public.tests")) == 2
    with pytest.raises(DBAPIError, match="write-once"):
        execute_sql(store, "delete from geoab.experiments")
    newest_id = run_query(store, "select max(extraction_id) from geoab.extractions").squeeze()
    assert run_tasks(admin, "geo", "2026-11-16", lambda *_: None).extraction_id > newest_id
    assert load_bookings(admin, "17850", "u7", "u8") == ["u8"]


def test_restore_requires_replace_and_keeps_later_erasures(backup_path, store):
    load_bookings(store, "only here")
    erase(store, ["u9"])  # under another key than the backup's
    rows_before = read_rows(store)
    with pytest.raises(DataError, match="--replace"):
        restore_file(store, backup_path)
    assert read_rows(store) == rows_before

    restore_file(store, backup_path, replace=True)
    for table in ("source.bookings", "source.orders", "geoab.experiment_members"):
        user_ids = set(run_query(store, f"select user_id from {table}")["user_id"])
        assert user_ids & {"only here", "u8", "u9"} == {"u8"}
    assert load_bookings(store, "17850", "u8", "u9") == ["u8"]


def test_restore_recovers_missing_erasure_key(backup_path, store):
    restore_file(store, backup_path)
    execute_sql(store, "delete from geoab.erasure_keys")
    restore_file(store, backup_path, replace=True)
    assert load_bookings(store, "17850", "u8") == ["u8"]


def test_damaged_or_newer_backup_changes_nothing(backup_path, store, tmp_path):
    load_bookings(store, "kept")
    rows_before, content, path = (
        read_rows(store),
        backup_path.read_bytes(),
        tmp_path / "damaged.zip",
    )

    def assert_restore_fails(error_type, expected_pattern):
        with pytest.raises(error_type, match=expected_pattern):
            restore_file(store, path, replace=True)
        assert read_rows(store) == rows_before

    middle = len(content) // 2
    for damaged in (b"", content[:middle], content[:middle] + bytes(9) + content[middle + 9 :]):
        path.write_bytes(damaged)
        assert_restore_fails(DataError, r"damaged\.zip is not a complete")
    rewrite_member(backup_path, path, "source.visits", lambda rows: rows.partition(b"\n")[2])
    assert_restore_fails(DataError, r"599 rows of source\.visits")
    rewrite_member(backup_path, path, "source.visits", lambda rows: rows * 2)
    assert_restore_fails(psycopg2.IntegrityError, "duplicate key")
    rewrite_member(
        backup_path,
        path,
        backup.MANIFEST_NAME,
        lambda manifest: json.dumps(json.loads(manifest) | {"revision": "9999"}),
    )
    assert_restore_fails(DataError, "revision 9999")


@pytest.mark.parametrize("writer", ["geoab", "pg_dump"])
def test_backup_of_released_schema_is_migrated(server, store, tmp_path, writer):
    released, path = create_database(server), tmp_path / "released.backup"
    fill_released_store(released)
    if writer == "geoab":
        write_backup(released, path)
    else:
        options = ("--format=custom", "--schema=geoab", "--schema=source")
        path.write_bytes(run_program("pg_dump", released, *options))
    columns = list_columns(released)
    columns["geoab.erased_users"].remove("user_hash")

    restore_file(store, path)
    assert read_rows(store, columns) == read_rows(released, columns)
    assert load_bookings(store, "17850", "13047", "u7", "u8") == ["u8"]


def test_backup_is_one_snapshot_and_does_not_block_writers(create_store, tmp_path, monkeypatch):
    store, target = create_store(), create_store()
    load_bookings(store, "early")
    execute_sql(store, "create table geoab.notes as select 'by a user' as \"Note :a\"")
    expected = read_rows(store, {"source.bookings": ["user_id"]})
    open_cursor = backup.open_cursor

    def write_then_open_cursor(connection):
        load_bookings(store, "late")
        return open_cursor(connection)

    monkeypatch.setattr(backup, "open_cursor", write_then_open_cursor)
    write_backup(store, tmp_path / "geoab.zip")
    restore_file(target, tmp_path / "geoab.zip")
    assert read_rows(target, {"source.bookings": ["user_id"]}) == expected
    assert run_query(target, "table geoab.notes").to_dict("list") == {"Note :a": ["by a user"]}


def test_restore_waits_for_task_with_two_connections(original, backup_path, store):
    blocked_locks_query = "select count(*) from pg_locks where not granted"
    with ThreadPoolExecutor() as pool, store.begin() as publisher:
        publisher.execute(text("delete from geoab.runs"))
        restore_future = pool.submit(restore_file, store, backup_path)
        wait_until(lambda: run_query(store, blocked_locks_query).squeeze())
        execute_sql(store, "update geoab.extractions set is_valid = true")
        assert not restore_future.done()
    restore_future.result()
    assert read_rows(store) == read_rows(original)
