"""Meta's entries for states, media markets and postcodes: each area's own key."""

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.geotargets.subdivisions import (
    find_subdivisions,
    list_countries,
)
from geoab_tasks.experiments.exports.geotargets.towns import load_gazetteer
from geoab_tasks.experiments.exports.groups import GroupKind, infer_group_kind
from geoab_tasks.experiments.exports.targeting import Targeting, require_all_areas

# By field of `geo_locations`: the pattern of its keys, and an example.
_KEY_FORMATS = {
    "regions": (r"[0-9]+", "3847"),
    "geo_markets": (r"(?:DMA|COMSCORE_MARKET):[0-9]+", "DMA:501"),
    "zips": (r"[A-Z]{2}:[A-Za-z0-9 -]+", "US:94304"),
    "cities": (r"[0-9]+", "2430536"),
}
_FIELDS_BY_KIND: dict[GroupKind | None, tuple[str, ...]] = {
    None: ("regions", "geo_markets", "zips"),
    "media market": ("geo_markets",),
    "postcode": ("zips",),
    "town": ("cities",),
}
# From this share of names of one country's states or provinces, the locations may be those.
_MIN_SUBDIVISION_SHARE = 0.8
_MAX_SAMPLED_NAMES = 200
_MIN_CITY_POPULATION = 15_000


def has_areas(locations: pd.DataFrame) -> bool:
    """Whether the locations are areas, and not towns. Raises DataError if they may be either."""
    keys = locations["meta_id"].dropna()
    if keys.str.contains(":").any():
        if keys.str.contains(":").all():
            return True
        raise _build_doubt_error("Some meta_id values are areas' keys, and others may be cities'")
    names = locations["name"].dropna().head(_MAX_SAMPLED_NAMES)
    counts = {country: _count_subdivisions(names, country) for country in list_countries()}
    country = max(counts, key=counts.__getitem__)
    if counts[country] < max(_MIN_SUBDIVISION_SHARE * len(names), 1):
        return False
    if locations["latitude"].isna().all() or _are_mostly_not_cities(names, country):
        return True
    raise _build_doubt_error(
        "The locations have the names of states or provinces, but may be towns"
    )


def build_area_entries(
    targeting: Targeting, is_treated: pd.Series
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
    """Return the entries of the treated areas and of the others, by field of `geo_locations`."""
    areas, column = targeting.locations, targeting.get_id_column("meta")
    keys, fields = areas["meta_id"], _FIELDS_BY_KIND[infer_group_kind(targeting.group_by)]
    masks = {field: keys.str.fullmatch(_KEY_FORMATS[field][0]) for field in fields}
    examples = " or ".join(_KEY_FORMATS[field][1] for field in fields)
    error = pd.Series(index=areas.index, dtype="str")
    error[~pd.DataFrame(masks).any(axis=1)] = f"its {column} is not like {examples}"
    is_shared = keys.isin(set(keys[is_treated]) & set(keys[~is_treated]))
    error[is_shared] = f"an area of another arm, cell or wave has the same {column}"
    error[keys.isna()] = f"it has no {column}"
    require_all_areas(
        # A go-dark test lists only the areas that it excludes.
        areas.assign(error=error)[is_treated | (not targeting.is_go_dark)],
        f"Give each a {column} in the locations, and export again. It is the key from Meta's "
        f"targeting search (type=adgeolocation), such as {examples}.",
    )

    def select_entries(is_selected: pd.Series) -> dict[str, pd.DataFrame]:
        return {
            field: keys[is_selected & is_in_field].drop_duplicates().to_frame("key")
            for field, is_in_field in masks.items()
        }

    return select_entries(is_treated), select_entries(~is_treated)


def _count_subdivisions(names: pd.Series, country: str) -> int:
    return sum(
        any(match.is_top_level for match in find_subdivisions(name, country)) for name in names
    )


def _are_mostly_not_cities(names: pd.Series, country: str) -> bool:
    if (gazetteer := load_gazetteer(country)) is None:
        return False
    city_count = sum(
        any(town.population >= _MIN_CITY_POPULATION for town in gazetteer.find_towns(name))
        for name in names
    )
    return 2 * city_count < len(names)


def _build_doubt_error(reason: str) -> DataError:
    return DataError(
        f"{reason}. Set --location-type to area to target each by its meta_id, or to town for a "
        "circle around each."
    )
