"""Geographic levels of headers, and ISO 3166 names of countries and subdivisions."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import Literal

import pycountry

from geoab_tasks.loading.headers import split_words

GeographicLevel = Literal["town", "region", "country"]

_LEVEL_PATTERNS: dict[GeographicLevel, str] = {
    "town": r"\w*city(name)?|town(name)?|municipality|locality|suburb|village"
    r"|cidade|citta|ciudad|kaupunki|localidad|miasto|municipio|ort|plaats|stad|stadt|ville",
    "region": r"(bill|billing|ship|shipping|delivery)?(state|province|region)(code|name)?"
    r"|states|prov|county|prefecture|territory|dma|metro"
    r"|bundesland|canton|departement|estado|provincia|uf",
    "country": r"\w*country(code|name)?|nation|land|pais|pays",
}
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_COUNTRY_ALIASES = {"uk": "GB", "russia": "RU", "turkey": "TR"}
_NON_CITY_WORDS = {"capacity", "electricity", "ethnicity", "velocity"}


def get_header_level(header: str) -> GeographicLevel | None:
    """Return the finest level that a word of `header` names: "town" for `City (Billing)`."""
    words = [fold_name(word) for word in split_words(header) if word not in _NON_CITY_WORDS]
    if words == ["st"]:
        return "region"
    for level, pattern in _LEVEL_PATTERNS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return level
    return None


def fold_name(name: str) -> str:
    """Remove case, accents, spacing and punctuation."""
    folded = unicodedata.normalize("NFKD", name).casefold()
    return folded if folded.isalnum() else _NON_ALPHANUMERIC.sub("", folded)


@cache
def load_country_codes() -> dict[str, str]:
    """Map each folded ISO 3166-1 name and code to the country's two-letter code."""
    return _COUNTRY_ALIASES | {
        fold_name(name): country.alpha_2
        for country in pycountry.countries
        for field in ("name", "common_name", "official_name", "alpha_2", "alpha_3")
        if (name := getattr(country, field, None))
    }


@cache
def load_subdivisions() -> dict[str, set[str]]:
    """Map each folded name and code of a top-level ISO 3166-2 subdivision to codes like US-OR."""
    codes = defaultdict(set)
    for subdivision in pycountry.subdivisions:
        if subdivision.parent_code is None:
            for name in (subdivision.name, subdivision.code, subdivision.code[3:]):
                codes[fold_name(name)].add(subdivision.code)
    return dict(codes)
