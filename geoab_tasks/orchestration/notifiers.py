"""Calls the `on_failure` notifiers of geoab.toml after a task's last retry."""

import logging
from collections.abc import Callable
from pkgutil import resolve_name

from airflow.sdk import Context

from geoab_tasks.config import read_config
from geoab_tasks.config.file import CONFIG_FILE_NAME, Notifier
from geoab_tasks.errors import ConfigError

log = logging.getLogger(__name__)


def build_notifier(settings: Notifier) -> Callable[[Context], None]:
    """Import and instantiate a notifier. Raises ConfigError if its path or options are invalid."""
    try:
        notifier: Callable[[Context], None] = resolve_name(settings.notifier)(**settings.options)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ConfigError(f"{CONFIG_FILE_NAME}: on_failure: {settings.notifier}: {error}") from None
    return notifier


def notify_failure(context: Context) -> None:
    """Call each notifier. They are built lazily, so an invalid one cannot break DAG parsing."""
    for settings in read_config().on_failure:
        try:
            build_notifier(settings)(context)
        except Exception:
            log.exception("Notifier %s failed.", settings.notifier)
