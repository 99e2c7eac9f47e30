"""Page labels that depend only on the page, so that they are the same in every report."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping

from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.site.bandit.pages import variant_id

_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"  # I and O resemble digits.


def list_changes(page: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the slots and values that differ from the original page."""
    return [(slot, value) for slot, value in page.items() if value != ORIGINAL]


def generate_page_labels(pages: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Return a distinct label, such as "KX47", by variant id. A new slot changes no label."""
    labels = {variant_id(page): _hash_changes(page) for page in pages}
    counts = Counter(label[:4] for label in labels.values())
    return {
        key: label if label == "Original" or counts[label[:4]] > 1 else label[:4]
        for key, label in labels.items()
    }


def _hash_changes(page: Mapping[str, str]) -> str:
    """Return a label with a suffix, which is shown only if two labels collide."""
    if not (changes := list_changes(page)):
        return "Original"
    digest = hashlib.sha256(json.dumps(sorted(changes)).encode()).digest()
    letters = "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:2])
    return f"{letters}{int.from_bytes(digest[2:4]) % 100:02}-{digest[4:7].hex()}"
