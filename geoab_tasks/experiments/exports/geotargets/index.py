"""Looks up one country's geotargets by name, by the town or by the subdivision that they denote."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from geoab_tasks.experiments.exports.geotargets.spelling import list_spellings, normalize_name
from geoab_tasks.experiments.exports.geotargets.subdivisions import Subdivision, find_subdivisions
from geoab_tasks.experiments.exports.geotargets.towns import (
    Gazetteer,
    Town,
    load_gazetteer,
    select_only_town,
)

_SITE_TYPES = ("Airport", "National Park", "University")
_KINDS_BY_TYPE = {
    **dict.fromkeys(_SITE_TYPES, "site"),
    **dict.fromkeys(("City", "Municipality"), "town"),
    **dict.fromkeys(("DMA Region", "TV Region"), "media market"),
    "Postal Code": "postcode",
}
# Towns that must agree before one of Google's regions is identified with a GeoNames region.
_MIN_REGION_MATCHES = 2


@dataclass(frozen=True, order=True)
class Target:
    google_id: str
    name: str
    canonical: str
    target_type: str

    @property
    def top_region(self) -> str | None:
        """The largest enclosing area below the country."""
        regions = self.canonical.removeprefix(self.name).split(",")[1:-1]
        return regions[-1] if regions else None

    @property
    def kind(self) -> str:
        """Coarser than `target_type`: provinces and territories are both top-level areas."""
        default = self.target_type if self.top_region else "top-level area"
        return _KINDS_BY_TYPE.get(self.target_type, default)


class TargetIndex:
    """`targets` is from `read_geotargets`. Each index is built when it is first needed."""

    def __init__(self, targets: pd.DataFrame) -> None:
        columns = targets[["google_id", "name", "canonical", "target_type"]].fillna("")
        self.targets = [Target(*row) for row in columns.itertuples(index=False)]
        self.country: str = next(iter(targets["country"].dropna()), "")

    @cached_property
    def gazetteer(self) -> Gazetteer | None:
        return load_gazetteer(self.country) if self.country else None

    def find_by_name(self, name: str) -> set[Target]:
        """Match "Springfield", "Springfield, Illinois", "Springfield, IL" or a canonical name."""
        own_name, *regions = name.split(",")
        matches = self._find_by_key(name)
        return matches or self._filter_by_regions(self._find_by_key(own_name), regions)

    def find_by_subdivision(self, name: str) -> set[Target]:
        subdivisions = find_subdivisions(name, self.country)
        return {target for match in subdivisions for target in self._by_subdivision[match]}

    def find_by_town(self, town: Town, name: str) -> set[Target]:
        """Return the targets of `town` that are in each region after a comma in `name`."""
        return self._filter_by_regions(self._by_town[town], name.split(",")[1:])

    def may_be_near(self, target: Target, latitude: float, longitude: float) -> bool:
        """False only if the target is known to be a town elsewhere."""
        towns = self._possible_towns.get(target)
        return not towns or any(town.is_near(latitude, longitude) for town in towns)

    def _find_by_key(self, name: str) -> set[Target]:
        return {target for key in list_spellings(name) for target in self._by_key[key]}

    def _filter_by_regions(self, targets: set[Target], regions: list[str]) -> set[Target]:
        def is_in_region(target: Target, region: str) -> bool:
            subdivisions = find_subdivisions(region, self.country)
            return any(
                normalize_name(parent) in list_spellings(region)
                or subdivisions & find_subdivisions(parent, self.country)
                for parent in target.canonical.split(",")[1:]
            )

        return {
            target for target in targets if all(is_in_region(target, region) for region in regions)
        }

    @cached_property
    def _by_key(self) -> dict[str, set[Target]]:
        by_key = defaultdict(set)
        for target in self.targets:
            with_parent = " ".join(target.canonical.split(",")[:2])
            for name in target.name, with_parent, target.canonical:
                by_key[normalize_name(name)].add(target)
        return by_key

    @cached_property
    def _by_subdivision(self) -> dict[Subdivision, set[Target]]:
        by_subdivision = defaultdict(set)
        for target in self.targets:
            if target.kind not in _KINDS_BY_TYPE.values():
                is_top_level = target.top_region is None
                matches = find_subdivisions(target.name, self.country)
                matches = {match for match in matches if match.is_top_level == is_top_level}
                if len(matches) == 1:
                    by_subdivision[matches.pop()].add(target)
        return by_subdivision

    @cached_property
    def _by_town(self) -> dict[Town, set[Target]]:
        by_town = defaultdict(set)
        for target, towns in self._possible_towns.items():
            if town := select_only_town(target.name, towns):
                by_town[town].add(target)
        return by_town

    @cached_property
    def _possible_towns(self) -> dict[Target, set[Town]]:
        """Geotargets have no coordinates, so only its region tells a town from its namesakes."""
        namesakes = {
            target: self.gazetteer.find_towns(target.name)
            for target in self.targets
            if self.gazetteer and target.kind == "town"
        }
        code_counts: dict[str | None, Counter[str]] = defaultdict(Counter)
        for target, towns in namesakes.items():
            if len(towns) == 1 and target.top_region:
                code_counts[target.top_region].update(town.region_code for town in towns)
        possible_towns = {}
        for target, towns in namesakes.items():
            codes = _select_region_codes(code_counts[target.top_region])
            possible_towns[target] = {
                town for town in towns if not codes or town.region_code in codes
            }
        return possible_towns


def _select_region_codes(town_counts: Counter[str]) -> set[str]:
    """Return the GeoNames codes of one region. A rare code is from villages that GeoNames lacks."""
    min_count = max(_MIN_REGION_MATCHES, town_counts.total() / 5)
    return {code for code, count in town_counts.items() if count >= min_count}
