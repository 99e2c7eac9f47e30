"""Comparison keys for place names."""

import re
import unicodedata

from anyascii import anyascii

# The other customary way to write these letters in ASCII.
_DIGRAPHS = str.maketrans({"ä": "ae", "å": "aa", "đ": "dj", "ö": "oe", "ø": "oe", "ü": "ue"})


def normalize_name(name: str) -> str:
    """Transliterate, and remove case and punctuation: Wrocław becomes wroclaw."""
    return " ".join(re.findall(r"\w+", anyascii(name).lower()))


def list_spellings(name: str) -> set[str]:
    """Return the keys that `name` can have: munster and muenster for Münster."""
    with_digraphs = unicodedata.normalize("NFC", name).lower().translate(_DIGRAPHS)
    return {normalize_name(name), normalize_name(with_digraphs)} - {""}
