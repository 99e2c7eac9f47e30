"""Reads geoab.toml. Markets are validated separately, so an invalid one affects no other."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from geoab_tasks.config.base import Settings
from geoab_tasks.config.market import Market
from geoab_tasks.errors import ConfigError, describe_unknown_name, describe_validation_errors

CONFIG_FILE_NAME = "geoab.toml"
S = TypeVar("S", bound=Settings)


class Connections(Settings):
    warehouse: str | None = None
    """The Airflow Connection that sources are read from. By default, the results store."""
    results: str | None = None
    """The Airflow Connection of the Postgres results store. By default, the embedded one."""


class Notifier(Settings):
    notifier: str
    """The import path of one of Airflow's notifier classes."""
    options: dict[str, Any] = {}
    """The notifier's keyword arguments. Airflow renders templates such as `{{ exception }}`."""


class Config(Settings):
    airflow: Literal["embedded", "existing"] = "embedded"
    """Whether commands use the Airflow in `.geoab/`, or the one that the environment configures."""
    connections: Connections = Connections()
    on_failure: tuple[Notifier, ...] = ()
    """The notifiers to call when a task has failed its last retry."""
    markets: dict[str, Any] = {}

    def get_market(self, name: str) -> Market:
        """Validate and return a market. Raises ConfigError if it is unknown or invalid."""
        if name not in self.markets:
            raise ConfigError(
                f"{CONFIG_FILE_NAME}: {describe_unknown_name('market', name, self.markets)} "
                f"To add it: geoab init --market {name} --timezone ZONE"
            )
        if not isinstance(self.markets[name], dict):
            raise ConfigError(
                f"{CONFIG_FILE_NAME}: markets.{name} must be a table, as [markets.NAME]."
            )
        return parse_settings(
            Market, self.markets[name] | {"name": name}, key_prefix=("markets", name)
        )


def get_home_directory() -> Path:
    """Return GEOAB_HOME as an absolute path; by default, the working directory."""
    return Path(os.environ.get("GEOAB_HOME", ".")).resolve()


def read_config(home_directory: Path | None = None) -> Config:
    """Read geoab.toml. Raises ConfigError if it is missing or its top level is invalid."""
    path = (home_directory or get_home_directory()) / CONFIG_FILE_NAME
    try:
        return parse_settings(Config, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise ConfigError(
            f"{path} does not exist. Run `geoab init`, or set GEOAB_HOME to its directory."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None


def parse_settings(model: type[S], values: dict[str, Any], *, key_prefix: Sequence[str] = ()) -> S:
    """Validate `values`. Raises ConfigError with each invalid key's path after `key_prefix`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        descriptions = describe_validation_errors(error, model, prefix=key_prefix)
        raise ConfigError(
            "\n".join(f"{CONFIG_FILE_NAME}: {line}" for line in descriptions)
        ) from None
