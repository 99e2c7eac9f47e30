"""A campaign's locations as a CSV file for Google Ads Editor."""

from pathlib import Path

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.experiments.exports.files import ExportResult, write_csv
from geoab_tasks.experiments.exports.geotargets.matching import match_geotargets
from geoab_tasks.experiments.exports.option_values import LocationType
from geoab_tasks.experiments.exports.targeting import (
    Targeting,
    describe_omitted,
    require_all_areas,
    require_all_treated,
)
from geoab_tasks.experiments.user_files import read_columns
from geoab_tasks.output import escape_formulas

MAX_LOCATIONS = 10_000  # in one campaign, targeted and excluded together
_COLUMNS = {
    "Criteria ID": "google_id",
    "Name": "name",
    "Canonical Name": "canonical",
    "Country Code": "country",
    "Target Type": "target_type",
    "Status": "status",
}
_GEOTARGETS_HINT = (
    " Or match them by name: set the market's exports.geotargets in geoab.toml to Google's "
    "geotargets file (`--geotargets FILE`)."
)
_GO_DARK_NOTE = (
    "Add these exclusions to the running campaign, and keep its targeted locations. If it targets "
    "a test location, or a part of one, remove that target."
)
_PRESENCE_NOTE = (
    "Set the campaign's location option to Presence. By default Google also reaches people who "
    "are only interested in a location, and they may live in control."
)
_ROLLOUT_NOTE = (
    "This is a roll-out. Import each file into the same campaign on the date in its name, and no "
    "earlier: it holds every wave that has started by then."
)


def read_geotargets(path: Path, country: str | None) -> pd.DataFrame:
    """The active targets of one country, from Google's geotargets file."""
    targets = read_columns(path, list(_COLUMNS)).rename(columns=_COLUMNS)
    targets = targets[targets["status"].str.lower() == "active"].dropna(
        subset=["name", "canonical"]
    )
    if country is None and targets["country"].nunique() > 1:
        raise DataError(f"{path.name} has several countries. Set --country to a code such as FI.")
    if country and country.upper() not in set(targets["country"].unique()):
        raise DataError(f"{path.name} has no active target whose Country Code is {country!r}.")
    return targets[targets["country"] == country.upper()] if country else targets


def export_google(
    targeting: Targeting,
    path: Path,
    *,
    campaign: str | None = None,
    cell: int | None = None,
    geotargets: pd.DataFrame | None = None,
    location_type: LocationType | None = None,
) -> ExportResult:
    """Target the cell and exclude all else; in a go-dark test, only exclude the cell."""
    campaign = campaign or _get_default_campaign(targeting, cell)
    if not campaign.strip() or escape_formulas(pd.Series([campaign])).item() != campaign:
        raise DataError(
            f"The campaign name {campaign!r} is blank, or a spreadsheet would evaluate it."
        )
    waves, is_go_dark = targeting.list_waves(cell), targeting.is_go_dark
    is_treated = waves[-1].is_treated
    advice = f"Give each a {targeting.get_id_column('google')} in the locations, and export again."
    hint = _GEOTARGETS_HINT * (geotargets is None)
    if geotargets is None:
        geotargets = pd.DataFrame(columns=list(_COLUMNS.values()), dtype="str")
    locations = match_geotargets(targeting, geotargets, location_type)
    for wave in waves:
        locations = _flag_conflicts(locations, wave.is_treated, is_treated, is_go_dark=is_go_dark)
    # Targeting a go-dark test's control would switch the campaign off outside the arms.
    is_listed = is_treated | (not is_go_dark)
    if targeting.group_by or location_type == "area":
        require_all_areas(locations[is_listed], advice + hint)
    require_all_treated(locations, is_treated, advice + hint)

    listed = locations.assign(is_target=is_treated != is_go_dark)[is_listed]
    notes = [*_describe_aliases(listed), *describe_omitted(listed, advice)]
    notes += [_GO_DARK_NOTE] * is_go_dark + [_ROLLOUT_NOTE] * bool(targeting.wave_starts)
    matched = listed[listed["error"].isna()].drop_duplicates("google_id")
    if len(matched) > MAX_LOCATIONS:
        raise DataError(
            f"A campaign takes {MAX_LOCATIONS:,} locations, and this one needs {len(matched):,}. "
            "Design with geo.max_targets_per_arm, or with larger locations."
        )
    for wave in waves:
        # A later wave is not excluded: an import only adds, so the exclusion would stay.
        is_pending = (is_treated & ~wave.is_treated)[matched.index]
        write_csv(wave.add_start(path), _build_rows(matched[~is_pending], campaign))
    targeted = matched["is_target"].sum()
    content = (
        f"{targeted:,} targeted and {len(matched) - targeted:,} excluded {targeting.row_noun}s"
    )
    content += ", once every wave has started" * (len(waves) > 1)
    paths = tuple(wave.add_start(path) for wave in waves)
    return ExportResult(paths, content, (*notes, _PRESENCE_NOTE))


def _get_default_campaign(targeting: Targeting, cell: int | None) -> str:
    if targeting.is_go_dark:
        raise DataError(
            f"{targeting.name} is a go-dark test, so its file holds only exclusions, and a new "
            "campaign with no target serves everywhere. Set --campaign to the running campaign."
        )
    return f"{targeting.name} cell {cell}" if cell else targeting.name


def _build_rows(locations: pd.DataFrame, campaign: str) -> pd.DataFrame:
    rows = {
        "Campaign": campaign,
        "Location ID": locations["google_id"],
        "Location": locations["canonical"].fillna(locations["name"]),
        "Type": locations["is_target"].map({True: "", False: "Negative"}),
    }
    return pd.DataFrame(rows).sort_values("Type", kind="stable")


def _describe_aliases(locations: pd.DataFrame) -> list[str]:
    rows = locations[locations["is_alias"] & locations["error"].isna()].itertuples()
    lines = [f"  {row.name}: {row.canonical} ({row.target_type})" for row in rows]
    return ["Matched under another name:", *lines] if lines else []


def _flag_conflicts(
    locations: pd.DataFrame, is_started: pd.Series, is_treated: pd.Series, *, is_go_dark: bool
) -> pd.DataFrame:
    """Set `error` for ids that are malformed, or that would undo another row of this wave."""
    ids, names, is_target = locations["google_id"], locations["canonical"], is_started != is_go_dark
    parents = names.dropna().map(_list_parents).explode()
    is_in_started = parents.isin(names[is_started].dropna())
    conflicts = {
        "its google_id is not a number": ids.notna() & ~ids.str.fullmatch(r"[0-9]+"),
        "its id is in both arms, or in two waves": ids.isin(
            set(ids[is_target].dropna()) & set(ids[~is_target])
        ),
        "to exclude it would exclude a target inside it": (
            ~is_target & names.isin(parents[is_target[parents.index]].dropna())
        ),
        "it is inside a location of an earlier wave": (
            is_treated & ~is_started & locations.index.isin(parents.index[is_in_started])
        ),
    }
    error = locations["error"].astype("str")
    for reason, applies in conflicts.items():
        error = error.mask(applies, reason)
    return locations.assign(error=error)


def _list_parents(canonical: str) -> list[str]:
    return [canonical.split(",", depth)[-1] for depth in range(1, canonical.count(",") + 1)]
