"""Names clusters as a person would: "Returning evening visitors from Instagram"."""

import bisect
import math
import re
from typing import Any, NamedTuple

import pandas as pd

from geoab_tasks.site.arrays import Ints

TRAITS_PER_NAME = 3  # More are added if two clusters would otherwise have the same name.
MIN_TRAIT_Z_SCORE = 0.4
MIN_TRAIT_SHARE = 0.6  # of the cluster's visitors

_DAYPART_ENDS = (5, 11, 14, 17.5, 22)
_DAYPARTS = ("night-time", "morning", "midday", "afternoon", "evening", "night-time")
_REFERRERS = {
    r"(.+\.)?instagram\.com": "Instagram",
    r"(.+\.)?facebook\.com": "Facebook",
    r"(www\.)?google\.(com?\.)?[a-z]+": "Google",
    r"(.+\.)?youtube\.com": "YouTube",
    r"(.+\.)?tiktok\.com": "TikTok",
    r"(.+\.)?pinterest\.com": "Pinterest",
    r"(.+\.)?linkedin\.com": "LinkedIn",
    r"(.+\.)?reddit\.com": "Reddit",
    r"(.+\.)?bing\.com": "Bing",
    r"duckduckgo\.com": "DuckDuckGo",
    r"t\.co|x\.com": "X",
    r"internal": "this site",
}
_LANGUAGES = {
    "ar": "Arabic", "cs": "Czech", "da": "Danish", "de": "German", "el": "Greek",
    "en": "English", "es": "Spanish", "et": "Estonian", "fi": "Finnish", "fr": "French",
    "hi": "Hindi", "it": "Italian", "ja": "Japanese", "ko": "Korean", "nb": "Norwegian",
    "nl": "Dutch", "pl": "Polish", "pt": "Portuguese", "ru": "Russian", "sv": "Swedish",
    "tr": "Turkish", "uk": "Ukrainian", "zh": "Chinese",
}  # fmt: skip
# The order of the features' phrases in a name. Other features follow.
_FEATURE_ORDER = ("visitor", "language", "hour", "device", "referrer", "source", "campaign")


class _Trait(NamedTuple):
    feature: str
    preposition: str  # empty for an adjective
    text: str


def generate_cluster_names(profiles: pd.DataFrame, cluster_ids: Ints) -> list[str]:
    """Return a distinct name for each cluster, from its rows of `Findings.profiles`."""
    if len(cluster_ids) == 1:
        return ["All visitors"]
    all_traits = [
        _list_traits(profiles[profiles["cluster_id"] == cluster_id]) for cluster_id in cluster_ids
    ]
    names = []
    for traits in all_traits:
        count = TRAITS_PER_NAME
        # A name must not describe another cluster too.
        while count < len(traits) and sum({*traits[:count]} <= {*t} for t in all_traits) > 1:
            count += 1
        names.append(_join_traits(traits[:count]))
    return [
        f"{name} (cluster {cluster_id})" if names.count(name) > 1 else name
        for name, cluster_id in zip(names, cluster_ids, strict=True)
    ]


def _list_traits(profile: pd.DataFrame) -> list[_Trait]:
    """Describe one cluster's distinctive features, by descending absolute z-score."""
    is_distinctive = (profile["z_score"].abs() >= MIN_TRAIT_Z_SCORE) & profile["mean"].notna()
    is_typical = (profile["z_score"] > 0) & (profile["mean"] >= MIN_TRAIT_SHARE)
    rows = profile[is_distinctive & (is_typical | (profile["kind"] == "number"))]
    rows = rows.sort_values("z_score", key=abs, ascending=False, kind="stable")
    return [
        _Trait(row.feature, *_describe_trait(row))
        for row in rows.drop_duplicates("feature").itertuples()
    ]


def _describe_trait(row: Any) -> tuple[str, str]:
    """Return the preposition and the text for one row of a profile."""
    words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda match: f" {match[0].lower()}", row.feature)
    words = words.replace("_", " ").strip()
    if row.kind == "missing":
        return "with", f"no {words}"
    if row.kind == "category":
        return _describe_category(words, row.category)
    if row.feature == "hour" and 0 <= row.mean < 24:
        return "", _DAYPARTS[bisect.bisect(_DAYPART_ENDS, row.mean)]
    # A feature that is 0 or 1 has the variance p (1 - p).
    variance = ((row.mean - row.overall) / row.z_score) ** 2
    is_binary = math.isclose(variance, row.overall * (1 - row.overall), rel_tol=0.05)
    if is_binary and MIN_TRAIT_SHARE <= max(row.mean, 1 - row.mean) <= 1.05:
        return _describe_category(words, "true" if row.mean > 0.5 else "false")
    return "with", f"{'high' if row.z_score > 0 else 'low'} {words}"


def _describe_category(feature: str, category: str) -> tuple[str, str]:
    match feature, category:
        case ("device", "mobile" | "tablet" | "desktop") | ("visitor", "new" | "returning"):
            return "", category
        case "language", _ if category in _LANGUAGES:
            return "", f"{_LANGUAGES[category]}-speaking"
        case "referrer" | "source", "direct":
            return "who", "come directly"
        case "referrer" | "source", _:
            brands = (name for host, name in _REFERRERS.items() if re.fullmatch(host, category))
            return "from", next(brands, category.removeprefix("www."))
        case "campaign", "none":
            return "with", "no campaign"
        case "campaign", _:
            return "in", f"the {category} campaign"
        case "segment", _:
            return "in", f"segment {category}"
        case _, "true" | "false" if feature.startswith("has "):
            return "with", ("no " if category == "false" else "") + feature.removeprefix("has ")
        case _, "true" | "false":
            adjective = feature.removeprefix("is ").replace(" ", "-")
            return "", ("non-" if category == "false" else "") + adjective
    return "with", f"{feature} “{category}”"


def _join_traits(traits: list[_Trait]) -> str:
    ranks = {feature: index for index, feature in enumerate(_FEATURE_ORDER)}
    texts: dict[str, list[str]] = {"": [], "from": [], "in": [], "with": [], "who": []}
    for trait in sorted(traits, key=lambda t: (ranks.get(t.feature, len(ranks)), t.feature)):
        texts[trait.preposition].append(trait.text)
    adjectives = texts.pop("")
    phrases = [f"{word} {' and '.join(items)}" for word, items in texts.items() if items]
    name = " ".join([*adjectives, "visitors", *phrases]) if traits else "other visitors"
    return name[0].upper() + name[1:]
