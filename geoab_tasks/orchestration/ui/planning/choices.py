"""The metrics and locations that the plan form offers, read from the market's sources."""

import datetime as dt
import logging
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sqlalchemy import Engine

from geoab_tasks.config import Market
from geoab_tasks.config.metrics import BUILT_IN_METRICS
from geoab_tasks.config.requests import LOCATION_ROLES, PlanRequest
from geoab_tasks.errors import GeoabError
from geoab_tasks.geo.design.assessment import QUARTER_DAYS
from geoab_tasks.geo.pipeline.extraction import list_metrics, read_locations, read_orders
from geoab_tasks.orchestration.ui.dependencies import open_warehouse
from geoab_tasks.warehouse.sources import open_sources

MAX_LISTED_LOCATIONS = 10_000  # each is a field, and a form has a maximum number of fields
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LocationChoice:
    location_id: str
    name: str
    group_name: str
    is_steerable: bool
    configured_role: str | None
    role: str | None


@dataclass(frozen=True)
class Choices:
    metrics: tuple[str, ...]
    locations: list[LocationChoice]  # those with a role first
    notice: str | None  # why `locations` is incomplete


def read_choices(market: Market, store: Engine, selected: list[str]) -> Choices:
    """`selected` has ROLE:LOCATION_ID entries, which are listed even if the sources lack them."""
    metrics, rows, notice = (*BUILT_IN_METRICS, *market.metrics), pd.DataFrame(), None
    try:
        metrics, rows = _read_sources(market, store)
    except GeoabError as error:
        notice = str(error)
    except Exception:  # Each warehouse driver has its own classes, and the form works without it.
        log.exception("Reading the locations of %s failed.", market.name)
        notice = "The warehouse could not be read. `geoab check` names the cause."
    if len(rows) > MAX_LISTED_LOCATIONS:
        notice = f"The market has {len(rows):,}, and this list takes {MAX_LISTED_LOCATIONS:,}."
        rows = rows.head(0)
    roles = {entry.partition(":")[2]: entry.partition(":")[0] for entry in selected}
    configured = {key: role for role in LOCATION_ROLES for key in getattr(market.geo, role)}
    rows_by_id: dict[str, dict[Any, Any]] = {key: {} for key in roles | configured}
    rows_by_id |= {row["location_id"]: row for row in rows.fillna("").to_dict("records")}
    locations = [
        LocationChoice(
            location_id,
            name=row.get("name") or location_id,
            group_name=row.get(market.geo.group_by, ""),
            is_steerable=row.get("steerable", True),
            configured_role=configured.get(location_id),
            role=roles.get(location_id),
        )
        for location_id, row in rows_by_id.items()
    ]
    locations.sort(key=lambda row: (not row.role, not row.configured_role, row.name.casefold()))
    return Choices(metrics, locations, notice)


def _read_sources(market: Market, store: Engine) -> tuple[tuple[str, ...], pd.DataFrame]:
    with open_sources(market, store=store, warehouse=open_warehouse()) as sources:
        orders = pd.DataFrame(columns=["location_id"])
        if sources.find("locations") is None:
            window = PlanRequest().get_window(market, dt.datetime.now(dt.UTC))
            orders, _ = read_orders(sources, window, QUARTER_DAYS)
        locations = read_locations(sources, orders).dropna(subset="location_id")
        return list_metrics(sources, market), locations.astype({"steerable": bool}).astype(object)
