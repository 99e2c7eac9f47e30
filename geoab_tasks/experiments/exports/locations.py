"""Exports the locations of both arms as CSV or GeoJSON."""

from pathlib import Path

from geoab_tasks.experiments.exports.files import ExportResult, write_csv, write_json
from geoab_tasks.experiments.exports.targeting import Targeting, require_coordinates
from geoab_tasks.output import SPREADSHEET_ENCODING


def export_csv(targeting: Targeting, path: Path) -> ExportResult:
    write_csv(path, targeting.locations, encoding=SPREADSHEET_ENCODING)
    return ExportResult((path,), f"{len(targeting.locations):,} locations")


def export_geojson(targeting: Targeting, path: Path) -> ExportResult:
    require_coordinates(targeting, "geojson")
    features = []
    locations = targeting.locations.astype(object).where(targeting.locations.notna(), None)
    for properties in locations.to_dict("records"):
        position = [properties.pop("longitude"), properties.pop("latitude")]
        if start := properties.get("start_date"):
            properties["start_date"] = str(start)
        geometry = None if None in position else {"type": "Point", "coordinates": position}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    write_json(path, {"type": "FeatureCollection", "features": features})
    return ExportResult((path,), f"{len(features):,} locations")
