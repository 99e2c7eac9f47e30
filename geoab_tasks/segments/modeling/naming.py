"""Names segments after their typical member, as in "Frequent big spenders: Thai, evenings"."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from geoab_tasks.clustering.arrays import Labels
from geoab_tasks.segments.features.definitions import Feature
from geoab_tasks.segments.modeling.qualifiers import find_qualifiers
from geoab_tasks.segments.modeling.traits import Trait
from geoab_tasks.segments.modeling.vocabulary import (
    Medians,
    find_category_phrases,
    list_frequency_words,
    list_recency_words,
    list_spend_words,
)

_CATEGORY_PHRASES_PER_NAME = 2
# "Repeat" is uninformative in a market whose median booking count is higher.
_MAX_MARKET_BOOKINGS_FOR_REPEAT = 3


def generate_names(
    counts: pd.DataFrame,
    feature_table: pd.DataFrame,
    features: Sequence[Feature],
    segment_ids: Labels,
    *,
    traits: Mapping[int, Sequence[Trait]],
    inherited_names: Mapping[int, str],
) -> dict[int, str]:
    """Return a unique name for each segment id in `traits`.

    A segment keeps its entry in `inherited_names` if every word of it is still true. Segments with
    equal names get qualifiers. `counts`, `feature_table` and `segment_ids` have a row per customer.
    """
    market, market_means = Medians.from_counts(counts), feature_table.mean()
    names: dict[int, str] = {}
    ids_by_words: dict[frozenset[str], list[int]] = {}
    for segment_id, segment_traits in traits.items():
        members = counts[segment_ids == segment_id]
        medians = Medians.from_counts(members)
        phrases = find_category_phrases(members, market_means, features)
        name = inherited_names.get(segment_id, "")
        if not _is_name_true(name, medians, market, phrases.values()):
            selected_phrases = _select_phrases(segment_traits, phrases)
            name = _append_phrases(_describe_rfm(medians, market), selected_phrases)
        names[segment_id] = name
        # The order of the phrases is not a difference.
        ids_by_words.setdefault(frozenset(re.split("[:,] ", name)), []).append(segment_id)

    for ids in ids_by_words.values():
        tables = {segment_id: feature_table[segment_ids == segment_id] for segment_id in ids}
        for segment_id, qualifiers in find_qualifiers(tables, features).items():
            names[segment_id] = _append_phrases(names[segment_id], qualifiers)
    return names


def _describe_rfm(segment: Medians, market: Medians) -> str:
    frequency_words = list_frequency_words(segment, market)[:1]
    if frequency_words == ["repeat"] and market.frequency > _MAX_MARKET_BOOKINGS_FOR_REPEAT:
        frequency_words = []
    adjectives = list_recency_words(segment, market)[:1] + frequency_words
    nouns = list_spend_words(segment, market)
    if not adjectives and "mid-range spenders" in nouns:
        return "Mid-range spenders"
    return " ".join([*adjectives, nouns[0]]).capitalize()


def _select_phrases(traits: Sequence[Trait], true_phrases: Mapping[Feature, str]) -> list[str]:
    """Return the true phrases of the strongest traits, at most one per category."""
    phrases_by_column: dict[str, str] = {}
    for trait in traits:
        phrase = true_phrases.get(trait.feature)
        if phrase and (trait.effect_size > 0 or phrase.startswith("loyal")):
            phrases_by_column.setdefault(trait.feature.column, phrase)
    return list(phrases_by_column.values())[:_CATEGORY_PHRASES_PER_NAME]


def _append_phrases(name: str, phrases: Sequence[str]) -> str:
    separator = ", " if ": " in name else ": "
    return name + separator + ", ".join(phrases) if phrases else name


def _is_name_true(
    name: str, segment: Medians, market: Medians, true_phrases: Collection[str]
) -> bool:
    """Whether `name` consists of true words only. A name with a qualifier never does."""
    rfm_phrase, _, category_text = name.partition(": ")
    true_word_sequences = itertools.product(
        ["", *list_recency_words(segment, market)],
        ["", *list_frequency_words(segment, market)],
        list_spend_words(segment, market),
    )
    return any(
        rfm_phrase.lower() == " ".join(filter(None, words)) for words in true_word_sequences
    ) and (not category_text or _is_phrase_list(category_text, true_phrases))


def _is_phrase_list(text: str, phrases: Collection[str]) -> bool:
    """Whether `text` is a comma-separated list of `phrases`, which may contain commas too."""
    return text in phrases or any(
        text.startswith(f"{phrase}, ") and _is_phrase_list(text[len(phrase) + 2 :], phrases)
        for phrase in phrases
    )
