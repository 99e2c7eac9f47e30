"""The demo's market settings, and the context that each pipeline's demo receives."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from geoab_tasks.config import Market, Pipeline
from geoab_tasks.config.file import CONFIG_FILE_NAME
from geoab_tasks.demo.calendar import DESIGN_DAY, END
from geoab_tasks.errors import ConfigError
from geoab_tasks.simulation.towns import TIMEZONE

MARKET_NAME = "fi"
_MARGIN_SETTING = "margin = 0.5"
CONFIG_TEXT = f"""\
# Written by `geoab demo`. The towns are real (GeoNames, CC BY 4.0); all else is simulated.

[markets.{MARKET_NAME}]
timezone = "{TIMEZONE}"
latest_as_of = {{ geo = {DESIGN_DAY}, segments = {DESIGN_DAY}, readout = {END} }}

[markets.{MARKET_NAME}.geo]
start = 2026-10-12
cost_per_incremental_order = 18

[markets.{MARKET_NAME}.readout]
currency = "€"
{_MARGIN_SETTING}

[markets.{MARKET_NAME}.site]
demo_shop = true
"""


@dataclass(frozen=True)
class Demo:
    """The store, market and commands that are available to each function in `PARTS`."""

    store: Engine
    market: Market
    load: Callable[[str, pd.DataFrame], None]  # equivalent to `geoab load KIND`
    run: Callable[[Pipeline, dt.date], None]  # equivalent to `geoab run`


def initialize_demo_home(directory: Path) -> None:
    """Write the demo's geoab.toml to `directory`.

    Raises ConfigError if `directory` has other settings or data, so that simulated rows are never
    mixed with real ones.
    """
    path = directory / CONFIG_FILE_NAME
    # Earlier releases wrote no margin.
    demo_texts = CONFIG_TEXT, CONFIG_TEXT.replace(f"{_MARGIN_SETTING}\n", "")
    is_demo_home = path.is_file() and path.read_bytes() in map(str.encode, demo_texts)
    if not is_demo_home and (path.exists() or (directory / ".geoab").exists()):
        raise ConfigError(
            f"{directory} has settings or data that the demo did not write, or that were edited "
            "since. Use a separate directory: GEOAB_HOME=demo geoab demo"
        )
    directory.mkdir(parents=True, exist_ok=True)
    path.write_bytes(CONFIG_TEXT.encode())
