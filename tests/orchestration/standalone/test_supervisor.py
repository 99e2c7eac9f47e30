import os
import subprocess
import sys

import psutil

from geoab_tasks.orchestration.standalone.supervisor import supervise_processes
from tests.services import is_alive, wait_until

# The child leaves the process group, as Airflow's tasks do. Both processes ignore SIGTERM.
IGNORE_SIGTERM_SCRIPT = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    os.setpgid(0, 0)
    print("ready", flush=True)
time.sleep(600)
"""
CALLER_SCRIPT = """
import os, pathlib, sys, time
from geoab_tasks.orchestration.standalone.supervisor import supervise_processes
commands = {"child": [sys.executable, "-c", sys.argv[2]]}
with supervise_processes(commands, environment=os.environ, log_directory=pathlib.Path(sys.argv[1])):
    time.sleep(600)
"""


def test_killing_caller_terminates_all_descendants(tmp_path):
    log_path = tmp_path / "child.log"
    with subprocess.Popen(
        [sys.executable, "-c", CALLER_SCRIPT, tmp_path, IGNORE_SIGTERM_SCRIPT]
    ) as caller:
        try:
            wait_until(lambda: log_path.exists() and log_path.read_text())
            processes = psutil.Process(caller.pid).children(recursive=True)
        finally:
            caller.kill()
    assert len(processes) == 3
    wait_until(lambda: not any(map(is_alive, processes)))


def test_exited_command_is_reported_and_others_are_terminated(tmp_path):
    fail_on_trigger_file = f"until [ -e '{tmp_path}/now' ]; do sleep 0.1; done; false"
    commands = {"sleeping": ["sleep", "600"], "failing": ["sh", "-c", fail_on_trigger_file]}
    with supervise_processes(
        commands, environment=os.environ, log_directory=tmp_path
    ) as supervisor:
        processes = wait_until(psutil.Process(supervisor.pid).children)
        (tmp_path / "now").touch()
        assert supervisor.stdout.read() == "failing\n"
    assert not any(map(is_alive, processes))
