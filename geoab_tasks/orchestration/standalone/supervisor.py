"""Runs commands concurrently, and terminates all their descendant processes afterwards.

The supervisor process is a session leader. It terminates its session when a command exits or when
its stdin closes, which also happens if the caller is killed.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_GRACE_PERIOD_SECONDS = 5


@contextmanager
def supervise_processes(
    commands: Mapping[str, Sequence[str]], *, environment: Mapping[str, str], log_directory: Path
) -> Iterator[subprocess.Popen[str]]:
    """Start `commands`, each logging to NAME.log in `log_directory`, and yield the supervisor.

    If a command exits, the supervisor prints that command's name and exits too.
    """
    log_directory.mkdir(parents=True, exist_ok=True)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, log_directory, json.dumps(commands)],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as supervisor:
        assert supervisor.stdin is not None
        try:
            yield supervisor
        finally:
            supervisor.stdin.close()
            supervisor.wait()


def _run_supervisor(log_directory: Path, commands: Mapping[str, Sequence[str]]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    children = {}
    try:
        for name, command in commands.items():
            with (log_directory / f"{name}.log").open("w") as log_file:
                children[name] = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file
                )
        while not select.select([sys.stdin], [], [], 0.5)[0]:
            if exited_names := [
                name for name, child in children.items() if child.poll() is not None
            ]:
                print(exited_names[0], flush=True)
                return
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _signal_and_wait(_list_session_processes(), signal.SIGTERM)
        while remaining := _list_session_processes():
            _signal_and_wait(remaining, signal.SIGKILL)


def _list_session_processes() -> list[psutil.Process]:
    """Return the session's other live processes. Airflow's tasks leave the process group."""
    members = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            is_in_session = os.getsid(process.pid) == os.getpid() != process.pid
            if is_in_session and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def _signal_and_wait(processes: list[psutil.Process], signal_number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal_number)
    deadline = time.monotonic() + _GRACE_PERIOD_SECONDS
    while set(processes) & set(_list_session_processes()) and time.monotonic() < deadline:
        time.sleep(0.1)


if __name__ == "__main__":
    _run_supervisor(Path(sys.argv[1]), json.loads(sys.argv[2]))
