"""Turns the locations of a split into the groups, such as states, that a campaign targets."""

from typing import Literal

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_list
from geoab_tasks.geo.data.locations import index_groups
from geoab_tasks.loading.headers import has_word
from geoab_tasks.loading.locations.geography import get_header_level

GroupKind = Literal["media market", "postcode", "town"]

PLATFORM_ID_COLUMNS = ("google_id", "meta_id")
_KIND_PATTERNS: dict[GroupKind, str] = {
    "media market": r"dma\w*|nielsen|comscore|metro|msa|cbsa|tv",
    "postcode": r"zip\w*|postal\w*|post(code)?s?|plz|cep",
}


def infer_group_kind(group_by: str | None) -> GroupKind | None:
    """Return the kind that the grouping's name implies: New York is a town, a state and a DMA."""
    for kind, pattern in _KIND_PATTERNS.items():
        if has_word(group_by or "", pattern):
            return kind
    return "town" if get_header_level(group_by or "") == "town" else None


def collapse_groups(arms: pd.DataFrame, locations: pd.DataFrame, group_by: str) -> pd.DataFrame:
    """Return one row per group of `arms`, with the ids that any member has in `locations`.

    Raises DataError if the groups in `locations` no longer fit the split.
    """
    names = index_groups(locations, group_by)
    rows = arms.assign(name=arms["location_id"].map(names))
    if len(ungrouped_ids := rows.loc[rows["name"].isna(), "location_id"]):
        raise DataError(
            f"The split is by {group_by}, and these locations no longer have one: "
            f"{format_list(ungrouped_ids)}. Load the locations with their {group_by}."
        )
    groups = rows.drop_duplicates(["name", "arm", "cell", "start_date"], ignore_index=True)
    if len(divided_names := groups.loc[groups["name"].duplicated(), "name"].unique()):
        raise DataError(
            f"These groups of {group_by} now have locations in several arms, cells or waves: "
            f"{format_list(divided_names)}. Restore each location's {group_by}, or design again."
        )
    members = locations.set_axis(names)[names.isin(groups["name"]).to_numpy()]
    ids = {
        column: groups["name"].map(_index_ids(members, f"{group_by}_{column}")).astype("str")
        for column in PLATFORM_ID_COLUMNS
    }
    no_point = dict.fromkeys(("latitude", "longitude"), float("nan"))
    return groups.assign(location_id=groups["name"], **no_point, **ids)


def _index_ids(members: pd.DataFrame, column: str) -> pd.Series:
    """`members` is indexed by group. Raise DataError if a group has several ids."""
    ids = members.reindex(columns=[column])[column].dropna().groupby(level=0)
    counts = ids.nunique()
    if len(conflicts := counts.index[counts > 1]):
        raise DataError(
            f"These groups have more than one {column}: {format_list(conflicts)}. Give the "
            "locations of each group the same one."
        )
    return ids.first()
