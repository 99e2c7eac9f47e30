"""Helpers for tests of running processes: `geoab up`, its REST API, and a live Postgres."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import quote

import httpx
import psutil
from playwright.sync_api import expect, sync_playwright

from tests.browsers import launch_browser

TIMEOUT_SECONDS = 300  # allows for a busy machine
BROWSER_TIMEOUT_SECONDS = 120


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout=TIMEOUT_SECONDS):
    """Poll `condition` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} is still false after {timeout} seconds"
        time.sleep(0.5)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def get_postmaster(server):
    return psutil.Process(int((server.data_directory / "postmaster.pid").read_text().split()[0]))


def copy_live_directory(server, source_directory, target_directory):
    """Copy a directory that contains the running `server`, as an atomic snapshot would.

    Even an idle Postgres creates and deletes files, which fails `cp` or corrupts the copy, so its
    processes are suspended meanwhile.
    """
    with ExitStack() as stack:

        def suspend_process(process):
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                stack.callback(_resume_process, process)
                wait_until(
                    lambda: process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
                )

        postmaster = get_postmaster(server)
        suspend_process(postmaster)  # first, so that it forks no further child
        for child in postmaster.children():
            suspend_process(child)
        subprocess.run(["cp", "-a", source_directory, target_directory], check=True)


def _resume_process(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


class AirflowServer:
    def __init__(self, geoab, process, port, password):
        self.geoab, self.process, self.password = geoab, process, password
        self.url = f"http://127.0.0.1:{port}"
        self.anonymous = self._create_client()
        self.api = self.create_client("admin")

    def get_password(self, username):
        return json.loads((self.geoab.home / ".geoab" / "passwords.json").read_text())[username]

    def create_client(self, username):
        """Return an HTTP client that is authenticated as `username`."""
        credentials = {"username": username, "password": self.get_password(username)}
        token = self.anonymous.post("/auth/token", json=credentials).raise_for_status().json()
        return self._create_client(headers={"Authorization": f"Bearer {token['access_token']}"})

    def _create_client(self, **options):
        return httpx.Client(base_url=self.url, timeout=TIMEOUT_SECONDS, trust_env=False, **options)

    def get(self, path, **parameters):
        return self.api.get(f"/api/v2{path}", params=parameters).raise_for_status().json()

    def wait_for_run(self, dag_id, run_id):
        """Wait until a DAG run has finished, and return its state."""
        path = f"/dags/{dag_id}/dagRuns/{quote(run_id)}"
        wait_until(lambda: self.get(path)["state"] in ("success", "failed"))
        return self.get(path)["state"]

    def stop_run(self, dag_id, run_id, state):
        """Mark a run whose tasks are suspended, once the scheduler has no update left to make."""
        path = f"/dags/{dag_id}/dagRuns/{quote(run_id)}"
        wait_until(lambda: self.get(f"{path}/taskInstances/extract")["state"] == "scheduled")
        self.api.patch(f"/api/v2{path}", json={"state": state}).raise_for_status()

    def wait_until_paused(self, dag_id):
        """Wait for the end of a drain, which would also end one that starts concurrently."""
        wait_until(lambda: self.get(f"/dags/{dag_id}")["is_paused"])

    @contextmanager
    def suspend_tasks(self):
        """Start no task during the block, so that a new run stays active."""

        def set_slot_count(slot_count):
            path = "/api/v2/pools/default_pool?update_mask=slots"
            self.api.patch(path, json={"slots": slot_count}).raise_for_status()

        slot_count = self.get("/pools/default_pool")["slots"]
        set_slot_count(0)
        try:
            yield
        finally:
            set_slot_count(slot_count)

    @contextmanager
    def open_browser(self, path="/geoab/", *, username="admin", width=1440, height=900):
        """Yield a browser page at `path`, after logging in through the login form."""
        with sync_playwright() as playwright:
            chromium = launch_browser(playwright)
            page = chromium.new_page(viewport={"width": width, "height": height}, locale="en-GB")
            page.set_default_timeout(BROWSER_TIMEOUT_SECONDS * 1000)
            expect.set_options(timeout=BROWSER_TIMEOUT_SECONDS * 1000)
            page.goto(self.url + path, wait_until="commit")
            page.locator("input[name=username]").fill(username)
            page.locator("input[name=password]").fill(self.get_password(username))
            page.locator("button[type=submit]").click()
            page.wait_for_url(self.url + path)
            yield page
            chromium.close()


@contextmanager
def run_geoab_up(geoab):
    """Run `geoab up` in the home of a `Command`, on a free port, and stop it with SIGINT."""
    port = find_free_port()
    with run_service(geoab, ["up", "--port", port], "Ctrl-C", signal.SIGINT) as (process, output):
        yield AirflowServer(geoab, process, port, re.search(r"Password: (\S+)", output)[1])


@contextmanager
def run_service(geoab, arguments, ready_text, stop_signal):
    """Yield the process of a `geoab` command, and its output up to the line with `ready_text`."""
    command = [sys.executable, "-m", "geoab_tasks.cli", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=geoab.environment, **pipes) as process:
        try:
            output = ""
            while ready_text not in output and (line := process.stdout.readline()):
                output += line
            assert ready_text in output, output
            yield process, output
        finally:
            process.send_signal(stop_signal)
            process.wait(TIMEOUT_SECONDS)
