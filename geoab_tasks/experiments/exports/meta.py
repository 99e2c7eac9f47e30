"""An ad set's locations as a targeting spec for Meta's Marketing API."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.files import ExportResult, write_json
from geoab_tasks.experiments.exports.meta_areas import build_area_entries, has_areas
from geoab_tasks.experiments.exports.meta_circles import build_circles
from geoab_tasks.experiments.exports.option_values import LocationType
from geoab_tasks.experiments.exports.targeting import Targeting, require_coordinates
from geoab_tasks.formatting import format_count

# In one ad set, by field of `geo_locations`.
MAX_ENTRIES = {
    "cities": 250,
    "custom_locations": 200,
    "regions": 200,
    "geo_markets": 2_500,
    "zips": 50_000,
}
_EXPANSION_NOTE = (
    'Turn off location expansion: clear "Reach more people likely to respond" in the ad set, or '
    "set targeting_automation.individual_setting.geo to 0. With it Meta also reaches people who "
    "are only interested in a location, and they may live in control."
)
_ROLLOUT_NOTE = (
    "This is a roll-out. Replace the ad set's locations with each file on the date in its name, "
    "and no earlier: it holds every wave that has started by then."
)


def export_meta(
    targeting: Targeting,
    path: Path,
    *,
    radius_km: int,
    cell: int | None = None,
    country: str | None = None,
    location_type: LocationType | None = None,
) -> ExportResult:
    """The cell's areas, or its towns' circles; in a go-dark test, the country without them."""
    are_areas = bool(targeting.group_by) or (
        location_type == "area" if location_type else has_areas(targeting.locations)
    )
    if not are_areas:
        require_coordinates(targeting, "meta")
    if targeting.is_go_dark and not re.fullmatch("[A-Za-z]{2}", country or ""):
        raise DataError(
            "In a go-dark test the ads go on in the rest of the country. Set --country to its "
            "two-letter code, such as FI."
        )
    waves = targeting.list_waves(cell)
    specs_by_path: dict[Path, dict[str, Any]] = {}
    for wave in waves:
        notes: list[str] = []  # those of the last wave, which has every location
        others: dict[str, pd.DataFrame] = {}
        if are_areas:
            treated, others = build_area_entries(targeting, wave.is_treated)
        else:
            treated, notes = build_circles(targeting.locations, wave.is_treated, radius_km)
        if targeting.is_go_dark:
            specs = [_build_go_dark_spec(treated, str(country))]
        else:
            specs = _build_specs(treated, others, notes)
        specs_by_path |= zip(
            _list_numbered_paths(wave.add_start(path), len(specs)), specs, strict=True
        )
    for spec_path, spec in specs_by_path.items():
        write_json(spec_path, spec)

    notes += [_ROLLOUT_NOTE] * bool(targeting.wave_starts)
    content = format_count(waves[-1].is_treated.sum(), targeting.row_noun)
    return ExportResult(tuple(specs_by_path), content, (*notes, _EXPANSION_NOTE))


def _build_specs(
    treated: dict[str, pd.DataFrame], others: dict[str, pd.DataFrame], notes: list[str]
) -> list[dict[str, Any]]:
    """Return one spec for each ad set."""
    specs = [{"geo_locations": part} for part in _split_entries(treated)]
    if len(specs) > 1:
        notes.append(
            "These are more locations than an ad set takes, so each file is for one ad set."
        )
    exclusions = _split_entries(others)
    if len(exclusions) > 1:
        notes.append("An ad set cannot exclude so many areas, so some are only not targeted.")
    excluded = {"excluded_geo_locations": exclusions[0]} if exclusions else {}
    return [spec | excluded for spec in specs]


def _build_go_dark_spec(treated: dict[str, pd.DataFrame], country: str) -> dict[str, Any]:
    for field, rows in treated.items():
        if len(rows) > MAX_ENTRIES[field]:
            raise DataError(
                f"An ad set can exclude {MAX_ENTRIES[field]:,} {field}, and this test needs "
                f"{len(rows):,}. Design with geo.max_targets_per_arm."
            )
    (excluded,) = _split_entries(treated)
    return {"geo_locations": {"countries": [country.upper()]}, "excluded_geo_locations": excluded}


def _split_entries(entries: dict[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """Return as many `geo_locations` objects as the limits per ad set require."""
    parts: dict[int, dict[str, Any]] = {}
    for field, rows in entries.items():
        for index, row in enumerate(rows.to_dict("records")):
            parts.setdefault(index // MAX_ENTRIES[field], {}).setdefault(field, []).append(row)
    return list(parts.values())


def _list_numbered_paths(path: Path, count: int) -> list[Path]:
    paths = [path.with_stem(f"{path.stem}-{number}") for number in range(1, count + 1)]
    return paths if count > 1 else [path]
