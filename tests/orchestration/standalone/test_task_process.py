"""`geoab run` leaves no query and no process behind, however it ends."""

import signal
import subprocess
import sys

import psutil
import pytest

from geoab_tasks.orchestration.standalone.home import open_home
from tests.commands import Command
from tests.services import is_alive, wait_until
from tests.support import run_query

CONFIG = """
[markets.fi]
timezone = "UTC"

[markets.fi.sources.bookings]
query = '''
select 'b' as booking_id, 'u' as user_id, now() - interval '1 day' as booked_at, 1 as amount
from pg_sleep(3000)
'''
"""


@pytest.fixture(scope="module")
def home(create_home):
    directory = create_home()
    (directory / "geoab.toml").write_text(CONFIG)
    with open_home(directory) as home:
        yield home


def count_sleeping_queries(home):
    query = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"
    return run_query(home.store, query).iloc[0, 0]


@pytest.mark.parametrize(
    ("target", "signal_number", "expected_output"),
    [
        ("command", signal.SIGTERM, "extract was interrupted"),
        ("command", signal.SIGKILL, ""),
        ("child", signal.SIGKILL, "exited with code -9"),
    ],
)
def test_signal_ends_query_and_processes(home, target, signal_number, expected_output):
    assert count_sleeping_queries(home) == 0
    with psutil.Popen(
        [sys.executable, "-m", "geoab_tasks.cli", "run", "segments", "--market", "fi"],
        env=Command(home.directory).environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        try:
            wait_until(lambda: count_sleeping_queries(home))
            [child] = command.children()
            {"command": command, "child": child}[target].send_signal(signal_number)
            output = command.communicate(timeout=60)[1]
        finally:
            if command.poll() is None:
                command.kill()
    assert command.returncode != 0
    assert expected_output in output
    assert "Traceback" not in output
    wait_until(lambda: not is_alive(child) and not count_sleeping_queries(home))
