"""Exports the split of a design or an experiment in one format, for the CLI and the browser."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from geoab_tasks.config import Market, get_home_directory
from geoab_tasks.errors import ConfigError
from geoab_tasks.experiments.exports.files import ExportResult
from geoab_tasks.experiments.exports.google import export_google, read_geotargets
from geoab_tasks.experiments.exports.locations import export_csv, export_geojson
from geoab_tasks.experiments.exports.meta import export_meta
from geoab_tasks.experiments.exports.option_values import (
    DEFAULT_RADIUS_KM,
    LocationType,
    SplitFormat,
)
from geoab_tasks.experiments.exports.targeting import Targeting, add_platform_ids
from geoab_tasks.warehouse.databases import Warehouse

_FILE_NAMES = {
    "csv": "places.csv",
    "geojson": "places.geojson",
    "google": "google.csv",
    "meta": "meta.json",
}


@dataclass(frozen=True)
class ExportRequest:
    """The options of `geoab export google|meta|csv|geojson`. A format ignores those of others."""

    file_format: SplitFormat
    cell: int | None = None
    campaign: str | None = None
    geotargets: Path | None = None  # None takes exports.geotargets
    country: str | None = None  # None takes exports.country
    location_type: LocationType | None = None
    radius_km: int = DEFAULT_RADIUS_KM

    @property
    def file_name(self) -> str:
        """The default, after the names of the market and of the design or experiment."""
        return f"{self.cell}-" * bool(self.cell) + _FILE_NAMES[self.file_format]


def export_split(
    request: ExportRequest,
    targeting: Targeting,
    market: Market,
    path: Path,
    *,
    store: Engine,
    get_warehouse: Callable[[], Warehouse],
) -> ExportResult:
    """Write `path`, or several files with names that extend its stem.

    Only the ad platforms' formats need the warehouse.
    """
    if request.file_format == "csv":
        return export_csv(targeting, path)
    if request.file_format == "geojson":
        return export_geojson(targeting, path)
    targeting = add_platform_ids(targeting, market, store=store, warehouse=get_warehouse())
    country = request.country or market.exports.country
    if request.file_format == "google":
        return export_google(
            targeting,
            path,
            campaign=request.campaign,
            cell=request.cell,
            geotargets=_find_geotargets(request.geotargets, market, country),
            location_type=request.location_type,
        )
    return export_meta(
        targeting,
        path,
        radius_km=request.radius_km,
        cell=request.cell,
        country=country,
        location_type=request.location_type,
    )


def _find_geotargets(path: Path | None, market: Market, country: str | None) -> pd.DataFrame | None:
    if path is None and market.exports.geotargets:
        path = get_home_directory() / market.exports.geotargets
        if not path.is_file():
            raise ConfigError(
                f"markets.{market.name}.exports.geotargets is {market.exports.geotargets!r}, "
                "which is not a file."
            )
    return read_geotargets(path, country) if path else None
