"""Runs the `geoab` CLI in a process of its own."""

import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from geoab_tasks import cli


class Command:
    """Runs the CLI in a new interpreter, with `home` as GEOAB_HOME."""

    def __init__(self, home):
        self.home = home
        self.environment = os.environ | {"GEOAB_HOME": str(home)}

    def __call__(self, *arguments, fails=False):
        """Return stdout and stderr. Assert that the exit status is non-zero exactly if `fails`."""
        return "".join(self._run_checked(arguments, fails))

    def sql(self, sql):
        """Return the result of `geoab sql`, with every value as text."""
        stdout, _ = self._run_checked(("sql", sql), False)
        return pd.read_csv(io.StringIO(stdout), dtype=str, keep_default_na=False)

    def _run_checked(self, arguments, fails):
        exit_code, stdout, stderr = self._run_process([*map(str, arguments)])
        assert bool(exit_code) == fails, stdout + stderr
        assert "Traceback" not in stdout + stderr, stdout + stderr
        return stdout, stderr

    def _run_process(self, arguments):
        command = [sys.executable, "-m", "geoab_tasks.cli", *arguments]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        return result.returncode, result.stdout, result.stderr


class ForkedCommand(Command):
    """Forks each process from one that has imported the libraries, which saves seconds.

    Variables that the interpreter reads at its start, such as PYTHONPATH, have no effect.
    """

    def _run_process(self, arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.preload"])
        with tempfile.TemporaryDirectory() as directory:
            paths = Path(directory, "stdout"), Path(directory, "stderr")
            process = context.Process(target=_run_cli, args=(arguments, self.environment, paths))
            process.start()
            try:
                process.join()
            finally:
                process.kill()  # after the test's timeout
            return process.exitcode, *(path.read_text(encoding="utf-8") for path in paths)


def _run_cli(arguments, environment, output_paths):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(output_paths, start=1):
        with path.open("w") as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv = ["geoab", *arguments]
    cli.main()
