"""Meta's entries for towns: a circle around each, which stays clear of the other arm."""

import numpy as np
import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.targeting import require_all_treated
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.distances import find_nearest, to_unit_vectors

MIN_CITY_KM, MIN_CIRCLE_KM, MAX_RADIUS_KM = 17, 1, 80


def build_circles(
    all_locations: pd.DataFrame, is_treated: pd.Series, radius_km: int
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the entries of the treated locations by field of `geo_locations`, and notes."""
    if not MIN_CIRCLE_KM <= radius_km <= MAX_RADIUS_KM:
        raise DataError(
            f"--radius-km is {radius_km}, but Meta takes {MIN_CIRCLE_KM} to {MAX_RADIUS_KM} km."
        )
    others = all_locations[~is_treated]
    locations = _add_radii(all_locations[is_treated], others, radius_km)
    advice = (
        "Target them in another way, such as by postcode, or design again with "
        f"geo.min_separation_km = {2 * MIN_CIRCLE_KM} or more."
    )
    require_all_treated(locations, is_treated[locations.index], advice)
    unlocated = others[~_has_coordinates(others)]
    if len(in_arms := unlocated[unlocated["arm"] != "excluded"]):
        raise DataError(
            f"Nothing was written: {format_list(in_arms['name'])} must stay outside the circles, "
            "but have no coordinates. Use the CSV file of the arms instead (`geoab export csv`)."
        )
    notes = []
    if reduced_count := locations["radius"].between(MIN_CIRCLE_KM, radius_km - 1).sum():
        notes.append(
            f"{reduced_count:,} circles are under {radius_km} km, to stay clear of the other arm."
        )
    if len(unlocated):
        notes.append(f"{len(unlocated):,} excluded locations have no coordinates to stay clear of.")
    return _build_entries(locations), notes


def _has_coordinates(locations: pd.DataFrame) -> pd.Series:
    return locations[["latitude", "longitude"]].notna().all(axis=1)


def _add_radii(locations: pd.DataFrame, others: pd.DataFrame, radius_km: int) -> pd.DataFrame:
    """A circle stops halfway to the other arm, so all in it are nearer to its own centre."""
    located, others = locations[_has_coordinates(locations)], others[_has_coordinates(others)]
    if others.empty:
        raise DataError("The other arm has no coordinates, so no circle can be kept clear of it.")
    distances_km, _ = find_nearest(
        *(to_unit_vectors(side["latitude"], side["longitude"]) for side in (located, others))
    )
    radius = pd.Series(np.minimum(distances_km // 2, radius_km), located.index).reindex(
        locations.index
    )
    error = pd.Series(index=locations.index, dtype="str")
    error[radius < MIN_CIRCLE_KM] = f"the other arm is within {2 * MIN_CIRCLE_KM} km"
    is_shared_city = locations["meta_id"].isin(others["meta_id"].dropna()) & (radius >= MIN_CITY_KM)
    error[is_shared_city] = "a location outside its cell has the same meta_id"
    error[radius.isna()] = "it has no coordinates"
    return locations.assign(radius=radius, error=error)


def _build_entries(locations: pd.DataFrame) -> dict[str, pd.DataFrame]:
    # Without `distance_unit`, Meta takes a radius for miles.
    locations = locations.astype({"radius": int}).assign(
        distance_unit="kilometer", key=locations["meta_id"]
    )
    is_city = locations["key"].notna() & (locations["radius"] >= MIN_CITY_KM)
    radius_columns = ["radius", "distance_unit"]
    cities = locations[is_city].sort_values("radius", kind="stable").drop_duplicates("key")
    circles = locations[~is_city].drop_duplicates(["latitude", "longitude"])
    return {
        "cities": cities[["key", *radius_columns]],
        "custom_locations": circles[["latitude", "longitude", *radius_columns]],
    }
