import os
import subprocess
import sys

import pytest

from geoab_tasks.warehouse import embedded
from geoab_tasks.warehouse.embedded import EmbeddedPostgres
from geoab_tasks.warehouse.engines import create_postgres_engine, get_embedded_url
from tests.services import copy_live_directory, get_postmaster, is_alive, wait_until
from tests.support import execute_sql, run_query


@pytest.mark.parametrize("can_map_user", [True, False])
def test_server_is_private_and_persistent_under_long_path_with_quotes(
    tmp_path, monkeypatch, can_map_user
):
    if not can_map_user:
        monkeypatch.setattr(embedded, "_can_map_user", lambda: False)
    parent = tmp_path / ("it's a long name " * 8).strip()
    parent.mkdir(mode=0o700)
    server = EmbeddedPostgres(parent / "postgres")

    with server.lease():
        store = create_postgres_engine(get_embedded_url(server, "kept"))
        execute_sql(
            store, "create table kept as select current_setting('listen_addresses') as hosts"
        )
        postmaster, socket_directory = get_postmaster(server), server.socket_directory
        assert (socket_directory.stat().st_uid, socket_directory.stat().st_mode & 0o777) == (
            os.geteuid(),
            0o700,
        )

    # pg_ctl returns once the pid file is gone, which is just before the process exits.
    wait_until(lambda: not is_alive(postmaster), timeout=5)
    assert not socket_directory.exists()
    assert (parent.stat().st_uid, parent.stat().st_mode & 0o777) == (os.geteuid(), 0o700)
    with server.lease():
        store = create_postgres_engine(get_embedded_url(server, "kept"))
        assert run_query(store, "select hosts from kept")["hosts"].tolist() == [""]


def test_server_outlives_one_lease_and_stops_after_last_holder_is_killed(tmp_path):
    server = EmbeddedPostgres(tmp_path)
    holder_script = (
        "import sys, pathlib; from geoab_tasks.warehouse.embedded import EmbeddedPostgres\n"
        "with EmbeddedPostgres(pathlib.Path(sys.argv[1])).lease(): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder_script, tmp_path], **pipes) as holder:
        with server.lease():
            holder.stdout.readline()
        postmaster = get_postmaster(server)
        assert is_alive(postmaster)
        holder.kill()

    wait_until(lambda: not server.is_running(), timeout=120)


@pytest.mark.parametrize("can_map_user", [True, False])
def test_copy_of_running_server_starts_separate_server(tmp_path, monkeypatch, can_map_user):
    if not can_map_user:
        monkeypatch.setattr(embedded, "_can_map_user", lambda: False)
    original, copy = EmbeddedPostgres(tmp_path / "original"), EmbeddedPostgres(tmp_path / "copy")
    with original.lease():
        store = create_postgres_engine(get_embedded_url(original, "postgres"))
        execute_sql(store, "create table users as select 'u1' as user_id")
        copy_live_directory(original, original.directory, copy.directory)
        postmaster = get_postmaster(original)
        with copy.lease():
            copied_store = create_postgres_engine(get_embedded_url(copy, "postgres"))
            assert len(run_query(copied_store, "table users")) == 1
            execute_sql(copied_store, "delete from users")
        assert len(run_query(store, "table users")) == 1
        assert get_postmaster(original) == postmaster


def test_process_that_reuses_killed_server_pid_is_not_signalled(tmp_path):
    server = EmbeddedPostgres(tmp_path)
    pid_file = server.data_directory / "postmaster.pid"
    with server.lease():
        store = create_postgres_engine(get_embedded_url(server, "postgres"))
        execute_sql(store, "create table kept as select 1")
        lock_files = [pid_file, *server.socket_directory.glob("*.lock")]
        postmaster = get_postmaster(server)
        children = postmaster.children()
        postmaster.kill()
        wait_until(lambda: not any(map(is_alive, children)))

        with subprocess.Popen(
            ["cat"], stdin=subprocess.PIPE, cwd=server.data_directory
        ) as unrelated:
            for path in lock_files:
                path.write_text(
                    path.read_text().replace(str(postmaster.pid), str(unrelated.pid), 1)
                )
            assert not server.is_running()
            server.restart()
            assert len(run_query(store, "table kept")) == 1  # through the same socket as before
            assert unrelated.poll() is None
