"""Displays progress on the terminal, and redirects Airflow's output to a log file."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[str], None]]:
    """Yield a callback that displays a status: a spinner on a terminal, otherwise a line."""
    # A duplicate of stderr, which `redirect_output` does not affect.
    with os.fdopen(os.dup(2), "w") as stream:
        console = Console(file=stream, markup=False, highlight=False, soft_wrap=True)
        if not console.is_terminal:
            yield lambda status: console.print(f"{title}: {status}")
            return
        columns = (
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            TimeElapsedColumn(),
        )
        with Progress(
            *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as progress:
            task_id = progress.add_task(title)
            yield lambda status: progress.update(task_id, description=f"{title}: {status}")


@contextmanager
def redirect_output(path: Path) -> Iterator[None]:
    """Redirect file descriptors 1 and 2 to `path`, which also captures native libraries' output."""
    path.parent.mkdir(exist_ok=True)
    sys.stdout.flush()
    saved_descriptors = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with path.open("w") as log_file:
        for descriptor in saved_descriptors:
            os.dup2(log_file.fileno(), descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        for descriptor, saved_descriptor in saved_descriptors.items():
            os.dup2(saved_descriptor, descriptor)
            os.close(saved_descriptor)
