"""Chooses each location's or group's geotarget. A name that could denote several gets none."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

import pandas as pd

from geoab_tasks.experiments.exports.geotargets.index import Target, TargetIndex
from geoab_tasks.experiments.exports.geotargets.towns import INSTALL_ADVICE
from geoab_tasks.experiments.exports.groups import infer_group_kind
from geoab_tasks.experiments.exports.option_values import LocationType
from geoab_tasks.experiments.exports.targeting import Targeting

_Candidates = dict[Hashable, set[Target]]  # by the index of the locations' frame


@dataclass(frozen=True)
class _Matches:
    """The targets that one location's name may denote."""

    by_name: set[Target]
    by_alias: set[Target] = field(default_factory=set)
    # Areas with the name of a town. They count only if the other locations are such areas.
    namesake_areas: set[Target] = field(default_factory=set)

    def find_only_target(self) -> Target | None:
        targets = self.by_name or self.by_alias
        is_in_doubt = len(targets) != 1 or (self.namesake_areas and not self.by_name)
        return None if is_in_doubt else next(iter(targets))

    def select_targets(self, preferred_type: str) -> set[Target]:
        targets = self.by_name | self.by_alias
        return {
            target
            for target in targets | self.namesake_areas
            if target.target_type == preferred_type
        } or targets


def match_geotargets(
    targeting: Targeting, targets: pd.DataFrame, location_type: LocationType | None
) -> pd.DataFrame:
    """Add google_id, canonical, target_type and is_alias, or else the `error`.

    A row's own google_id comes first.
    """
    index, locations = TargetIndex(targets), targeting.locations
    without_id = locations[locations["google_id"].isna()]
    kind = infer_group_kind(targeting.group_by)
    unmatched_error = "unmatched"
    if kind != "town" and (targeting.group_by or location_type == "area"):
        candidates = _match_areas(locations["name"], index, kind)
    else:
        only_towns = kind == "town" or location_type == "town"
        candidates = _match_locations(without_id, index, only_towns=only_towns)
        if index.targets and not all(candidates.values()) and index.gazetteer is None:
            unmatched_error += f". To match names such as München to Munich, {INSTALL_ADVICE}"

    choices = {row: sorted(candidates[row]) for row in without_id.index}
    id_counts = Counter(options[0].google_id for options in choices.values() if len(options) == 1)
    ids, errors, alias_rows = locations["google_id"].to_dict(), {}, []
    for row, options in choices.items():
        if len(options) != 1:
            errors[row] = _describe_ambiguity(options) if options else unmatched_error
        elif id_counts[google_id := options[0].google_id] > 1:
            errors[row] = f"ambiguous: another location's name matches {google_id} too"
        else:
            ids[row] = google_id
            alias_rows += [row] * (options[0] not in index.find_by_name(locations["name"][row]))
    matched = locations.assign(
        google_id=pd.Series(ids, dtype="str"),
        error=pd.Series(errors, dtype="str"),
        is_alias=locations.index.isin(alias_rows),
    )
    details = targets.dropna(subset="google_id").drop_duplicates("google_id").set_index("google_id")
    return matched.join(details[["canonical", "target_type"]], on="google_id")


def _match_areas(names: pd.Series, index: TargetIndex, kind: str | None) -> _Candidates:
    """All areas are of one kind: `kind`, or else the one that matches most of `names`."""
    candidates = {
        row: index.find_by_name(name) | index.find_by_subdivision(name)
        for row, name in names.items()
    }
    counts = Counter(
        found_kind
        for targets in candidates.values()
        for found_kind in {target.kind for target in targets} - {"town", "site"}
    )
    kinds = [kind] if kind else _list_modes(counts)
    return {
        row: {target for target in targets if target.kind in kinds}
        for row, targets in candidates.items()
    }


def _match_locations(
    locations: pd.DataFrame, index: TargetIndex, *, only_towns: bool
) -> _Candidates:
    """Of a city and the county around it, take whichever type the other locations are."""
    matches = {
        row: _find_matches(index, name, latitude, longitude, only_towns=only_towns)
        for row, name, latitude, longitude in locations[
            ["name", "latitude", "longitude"]
        ].itertuples()
    }
    type_counts = Counter(
        target.target_type for match in matches.values() if (target := match.find_only_target())
    )
    common_types = _list_modes(type_counts) or ["City"]
    common_type = "City" if "City" in common_types else common_types[0]
    return {row: match.select_targets(common_type) for row, match in matches.items()}


def _find_matches(
    index: TargetIndex, name: str, latitude: float, longitude: float, *, only_towns: bool
) -> _Matches:
    named = {
        target for target in index.find_by_name(name) if target.kind == "town" or not only_towns
    }
    if index.gazetteer is None:
        return _Matches(named)
    town = index.gazetteer.identify_town(name.split(",")[0], latitude, longitude)
    if town:  # GeoNames confirms the coordinates, so they can rule out namesakes.
        named = {target for target in named if index.may_be_near(target, latitude, longitude)}
    # A transliteration is not exact: it may be another town's name.
    if name.isascii() and any(target.target_type == "City" for target in named):
        return _Matches(named)
    areas = set() if only_towns else index.find_by_subdivision(name)
    if town or index.gazetteer.find_towns(name):
        return _Matches(named, index.find_by_town(town, name) if town else set(), areas)
    return _Matches(named, areas)


def _list_modes(counts: Counter[str]) -> list[str]:
    return sorted(key for key, count in counts.items() if count == max(counts.values()))


def _describe_ambiguity(options: list[Target]) -> str:
    texts = (f"{option.google_id} {option.canonical} ({option.target_type})" for option in options)
    return f"ambiguous: {' or '.join(list(texts)[:5])}"
