"""Spreads independent computations over forked processes, where the caller has allowed that."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_CHUNKS_PER_PROCESS = 4
_process_count = ContextVar("process_count", default=1)
_compute_item: ContextVar[Callable[[int], Any]] = ContextVar("compute_item")


@contextmanager
def use_processes(count: int) -> Iterator[None]:
    """Let `map_in_parallel` fork `count` processes. Forking is unsafe in a threaded server."""
    token = _process_count.set(count)
    try:
        yield
    finally:
        _process_count.reset(token)


def map_in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `function` of each item, in order. Only the results must be picklable.

    `function` must have no side effect that its caller needs, and use no open connection.
    """
    items = list(items)
    count = min(_process_count.get(), len(items))
    if count < 2:
        return [function(item) for item in items]
    with ProcessPoolExecutor(
        count,
        multiprocessing.get_context("fork"),
        initializer=_initialize_process,
        initargs=(lambda index: function(items[index]),),
    ) as executor:
        chunk_size = max(1, len(items) // (count * _CHUNKS_PER_PROCESS))
        return list(executor.map(_run_item, range(len(items)), chunksize=chunk_size))


def call_in_parallel(*functions: Callable[[], R]) -> list[R]:
    """Return each function's result, in order, as `map_in_parallel` does. List slow ones first."""
    return map_in_parallel(lambda function: function(), functions)


def merge_in_parallel(*functions: Callable[[], Mapping[str, R]]) -> dict[str, R]:
    """Merge the functions' mappings, which are computed in parallel. List slow ones first."""
    return {key: value for result in call_in_parallel(*functions) for key, value in result.items()}


def terminate_with_parent() -> None:
    """Send this child process SIGTERM when its parent exits, even by SIGKILL."""

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    threading.Thread(target=wait_for_parent, daemon=True).start()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one thread: BLAS rounding depends on the thread count, and a search amplifies it."""
    with _get_thread_pool_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _get_thread_pool_controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # A controller finds only the BLAS libraries that are loaded.
    return ThreadpoolController()


def _initialize_process(compute_item: Callable[[int], Any]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    terminate_with_parent()
    _process_count.set(1)
    _compute_item.set(compute_item)


def _run_item(index: int) -> Any:
    return _compute_item.get()(index)
