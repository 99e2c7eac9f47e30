"""Validates the `locations` frame, and decides whether its coordinates can be used."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from geoab_tasks.config.inputs import INPUTS, REGION_ID_SUFFIXES
from geoab_tasks.errors import DataError, describe_unknown_name
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.arrays import Floats
from geoab_tasks.geo.data.distances import to_unit_vectors
from geoab_tasks.geo.data.panel import Panel, build_membership_mask, require_columns

# Locations without coordinates are excluded up to this share of the usable volume. Above it, the
# design keeps them and ignores all coordinates.
MAX_SHARE_WITHOUT_COORDINATES = 0.2
NO_COORDINATES_REASON = (
    f"locations with over {MAX_SHARE_WITHOUT_COORDINATES:.0%} of the market have no coordinates"
)


def index_locations(locations: pd.DataFrame) -> pd.DataFrame:
    """Return latitude, longitude (degrees, or NaN) and steerable, indexed by location_id.

    Raises DataError for a blank or duplicate id, or an invalid value.
    """
    require_columns(locations, "locations", ["location_id"])
    if "latitude" in locations or "longitude" in locations:
        require_columns(locations, "locations", ["latitude", "longitude"])
    else:
        locations = locations.assign(latitude=np.nan, longitude=np.nan)
    rows = locations.set_index(locations["location_id"].astype(str))
    if rows.index.hasnans:
        raise DataError("locations has rows without a location_id.")
    if rows.index.has_duplicates:
        duplicates = format_list(set(rows.index[rows.index.duplicated()]))
        raise DataError(f"locations has duplicates of location_id {duplicates}.")
    validated = pd.DataFrame(index=rows.index)
    for column, limit in ("latitude", 90), ("longitude", 180):
        validated[column] = pd.to_numeric(rows[column], errors="coerce").astype(float)
        is_invalid = rows[column].notna() & ~validated[column].between(-limit, limit)
        if is_invalid.any():
            raise DataError(
                f"The {column} of {format_list(rows.index[is_invalid])} is not a number "
                f"from -{limit} to {limit}."
            )
    try:
        steerable = rows.get("steerable", pd.Series(True, rows.index)).astype("boolean")
    except (TypeError, ValueError):
        raise DataError("The steerable column of locations must be true, false or blank.") from None
    return validated.assign(steerable=steerable.fillna(True).astype(bool))


def list_groupings(locations: pd.DataFrame) -> tuple[str, ...]:
    """Return the columns that are neither a location's own nor an ad platform's ids."""
    return tuple(
        column
        for column in map(str, locations.columns)
        if column not in INPUTS["locations"].columns and not column.endswith(REGION_ID_SUFFIXES)
    )


def index_groups(locations: pd.DataFrame, group_by: str) -> pd.Series:
    """Return each location's group as text, or NaN if it is blank, indexed by location_id.

    Raises DataError for an unknown grouping, or for names that differ only in case.
    """
    if group_by not in (groupings := list_groupings(locations)):
        raise DataError(
            f"group_by has an {describe_unknown_name('grouping', group_by, groupings)} "
            "A grouping is a further column of the locations, such as state."
        )
    # Numeric codes with a blank are floats, and 501.0 must read as 501.
    names = locations[group_by].convert_dtypes().astype("string").astype("str").str.strip()
    names = names.mask(names == "").set_axis(locations["location_id"].astype(str))
    distinct_names = names.dropna().drop_duplicates()
    if len(variants := distinct_names[distinct_names.str.casefold().duplicated(keep=False)]):
        raise DataError(
            f"The locations have values of {group_by} that differ only in case: "
            f"{format_list(variants)}. Spell each group in one way."
        )
    return names


def select_points(indexed_locations: pd.DataFrame, location_ids: Iterable[str]) -> Floats:
    """Return the unit vectors of `location_ids`, (locations, 3)."""
    rows = indexed_locations.loc[list(location_ids)]
    return to_unit_vectors(rows["latitude"], rows["longitude"])


def has_enough_coordinates(panel: Panel, indexed_locations: pd.DataFrame) -> bool:
    is_missing = ~build_membership_mask(panel.location_ids, indexed_locations.dropna().index)
    return float(panel.shares @ is_missing) <= MAX_SHARE_WITHOUT_COORDINATES
