"""Background work of the long-running commands, `geoab serve` and `geoab up`."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from geoab_tasks.config import read_config
from geoab_tasks.errors import ConfigError
from geoab_tasks.orchestration.standalone.home import Home
from geoab_tasks.warehouse.retention import delete_expired_rows

log = logging.getLogger(__name__)

SERVER_CHECK_SECONDS = 2
RETENTION_SECONDS = 60


@contextmanager
def run_maintenance(home: Home) -> Iterator[None]:
    """Restart the embedded Postgres if it dies, and apply retention whether or not DAGs run."""
    store = home.store

    def apply_retention() -> None:
        # Reload the settings, so that an increased retention_days takes effect immediately.
        config = read_config(home.directory)
        for market_name in config.markets:
            with suppress(ConfigError):  # An invalid market has no retention_days.
                delete_expired_rows(store, config.get_market(market_name))

    with ExitStack() as stack:
        if home.config.connections.results is None:
            stack.enter_context(_repeat_task(home.server.ensure_running, SERVER_CHECK_SECONDS))
        stack.enter_context(_repeat_task(apply_retention, RETENTION_SECONDS))
        yield


@contextmanager
def _repeat_task(task: Callable[[], None], interval_seconds: float) -> Iterator[None]:
    """Call `task` in a thread, immediately and then at each interval. Exceptions are logged."""
    is_stopping = threading.Event()

    def run_until_stopped() -> None:
        while True:
            try:
                task()
            except Exception as error:
                log.error("%s failed, and will be retried: %s", task.__name__, error)
            if is_stopping.wait(interval_seconds):
                return

    thread = threading.Thread(target=run_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_stopping.set()
        thread.join()
