"""Identifies states and provinces by any of their names or codes in ISO 3166-2."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from iso3166_2 import Subdivisions

from geoab_tasks.experiments.exports.geotargets.spelling import list_spellings

# Google writes "State of Bahia" and "Lower Silesian Voivodeship" for Bahia and Lower Silesia.
_DESIGNATION_PATTERN = (
    r"\b(canton|county|department|governorate|prefecture|province|region|state|voivodeship)( of)?\b"
    r"|(?<=ia)n\b"
)


@dataclass(frozen=True)
class Subdivision:
    code: str
    is_top_level: bool


def find_subdivisions(name: str, country: str) -> set[Subdivision]:
    """Return the subdivisions that `name` denotes: DE-BY for Bayern, Bavaria, BY and DE-BY."""
    by_key, by_stem = _index_subdivisions(country)
    keys = list_spellings(name)
    matches = {match for key in keys for match in by_key.get(key, ())}
    return matches or {match for key in keys for match in by_stem.get(_to_stem(key), ())}


def list_countries() -> list[str]:
    return list(_load_subdivisions())


@cache
def _index_subdivisions(
    country: str,
) -> tuple[dict[str, set[Subdivision]], dict[str, set[Subdivision]]]:
    """Return the country's subdivisions by their keys, and by those without a designation."""
    by_key, by_stem = defaultdict(set), defaultdict(set)
    for code, entry in _load_subdivisions().get(country, {}).items():
        subdivision = Subdivision(code, is_top_level=not entry["parentCode"])
        # As in "Catalunya [Cataluña]" and "Carinthia (eng), Koroška (slv)".
        names = re.findall(r"[^\[\]]+", entry["name"])
        names += re.split(r"\([a-z0-9]{3,8}\),?", entry["localOtherName"] or "")
        for key in set().union(*map(list_spellings, names)):
            by_key[key].add(subdivision)
            if stem := _to_stem(key):
                by_stem[stem].add(subdivision)
        # A number or one letter is more likely the user's own label than an ISO code.
        for key in list_spellings(code) | set(re.findall(r"-([a-z]{2,})$", code.lower())):
            by_key[key].add(subdivision)
    return dict(by_key), dict(by_stem)


def _to_stem(key: str) -> str:
    return " ".join(re.sub(_DESIGNATION_PATTERN, "", key).split())


@cache
def _load_subdivisions() -> dict[str, dict[str, Any]]:
    return dict(Subdivisions().all)
