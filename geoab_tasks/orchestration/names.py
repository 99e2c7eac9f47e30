"""The identifiers of geoab's DAGs, URL prefix and embedded Connection in Airflow."""

import re
import zlib
from typing import Literal

from geoab_tasks.config import PIPELINES, Config, Pipeline
from geoab_tasks.config.market import MARKET_NAME_PATTERN

EMBEDDED_CONNECTION_ID = "geoab_embedded"
URL_PREFIX = "/geoab"

# A market with the geo pipeline also has a plan DAG, which publishes no run.
DagKind = Pipeline | Literal["plan"]


def get_market_label(market: str) -> str:
    """Return `market`, sanitized if it is invalid: one invalid DAG id fails its whole file."""
    if re.fullmatch(MARKET_NAME_PATTERN, market):
        return market
    return f"{re.sub(r'[^A-Za-z0-9]', '-', market)[:40]}.{zlib.crc32(market.encode()):08x}"


def get_dag_id(kind: DagKind, market: str) -> str:
    return f"geoab_{kind}_{get_market_label(market)}"


def map_dag_ids(config: Config) -> dict[str, tuple[Pipeline, str]]:
    """Map the id of every possible pipeline DAG of `config` to its pipeline and market name."""
    return {
        get_dag_id(pipeline, market): (pipeline, market)
        for market in config.markets
        for pipeline in PIPELINES
    }


def map_plan_dag_ids(config: Config) -> dict[str, str]:
    """Map the id of every possible plan DAG of `config` to its market name."""
    return {get_dag_id("plan", market): market for market in config.markets}
