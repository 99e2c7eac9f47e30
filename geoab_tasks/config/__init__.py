"""geoab.toml as immutable settings. DAG files import this at every parse, so keep it fast."""

from geoab_tasks.choices import Pipeline
from geoab_tasks.config.file import Config, get_home_directory, read_config
from geoab_tasks.config.market import PIPELINES, Market

__all__ = ["PIPELINES", "Config", "Market", "Pipeline", "get_home_directory", "read_config"]
