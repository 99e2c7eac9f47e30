"""Detects personal data in an extra column, by its header or by its values."""

import pandas as pd

from geoab_tasks.loading.headers import has_only_words, has_word, to_snake_case
from geoab_tasks.loading.locations.geography import get_header_level
from geoab_tasks.loading.parsing.flags import are_flags

_PERSON_WORDS = (
    r"user|customer|client|visitor|guest|buyer|member|contact|recipient|passenger|person|account"
    r"|cardholder|holder|session|cookie|staff|employee|cashier|salesperson|manager"
)
_IDENTIFIER_WORDS = r"id|uuid|guid|key|token|hash|no|number|ref|reference"
_PERSONAL_WORDS = (
    rf"(first|last|full|given|family|middle|maiden|nick|sur|fore|{_PERSON_WORDS}|[fl])name"
    rf"|({_PERSON_WORDS})id|\w*email(address)?|mail|\w*phone(number)?|tel|fax"
    r"|\w*address\w*|addr|street"
    r"|apartment|ip|ipv[46]|dob|birth(day|date)?|ssn|passport|iban|pan|last4|fingerprint|password"
    r"|login|gclid|fbclid|lat|latitude|lon|lng|longitude|notes?|comments?|remarks?"
    r"|(vor|nach)name|nom|prénom|nombre|apellidos?|nome|(etu|suku)nimi|adresse|telefono?|straße"
)
# A header with one of these words names a category: `Email Campaign`, `Phone Brand`.
_ATTRIBUTE_WORDS = r"type|kind|brand|model|os|domain|provider|campaign|source|segment|group|tier"
# A `name` column is personal unless its header has one of these words.
_NON_PERSON_WORDS = (
    rf"{_ATTRIBUTE_WORDS}|product|item|lineitem|category|subcategory|department|collection|plan"
    r"|store|shop|branch|location|market|channel|medium|device|browser|platform|page|site|event"
    r"|day|weekday|month|season|colou?r|size|style|variant|option|method|discount|coupon|promo"
    r"|promotion|service|package|room|hotel|property|venue|restaurant|destination|route|class"
    r"|course|tour|menu|genre|language|vendor|supplier|carrier|app|ad|experiment|test|program"
)
_PERSONAL_VALUE_PATTERN = (
    r".*[\w.+-]+@[\w-]+\.\w.*"  # e-mail address
    r"|(\d{1,3}\.){3}\d{1,3}|([0-9a-fA-F]{0,4}:){3,7}[0-9a-fA-F]{1,4}"  # IP address
    r"|\+\d[\d ()./-]{7,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"  # telephone number
    r"|(\d{4}[ -]){3}\d{3,4}|\d{3}-\d\d-\d{4}"  # card or social security number
)


def is_personal_data(header: str, distinct_values: pd.Series) -> bool:
    """Return whether the column identifies a person or holds contact details or free text."""
    if (
        not has_word(header, r"version")
        and distinct_values.str.fullmatch(_PERSONAL_VALUE_PATTERN).any()
    ):
        return True
    if not distinct_values.empty and are_flags(distinct_values):  # Such as `has_phone`.
        return has_word(header, _PERSON_WORDS) and has_word(header, _IDENTIFIER_WORDS)
    if get_header_level(header) or has_word(header, _ATTRIBUTE_WORDS):
        return False
    if has_word(header, r"names?"):
        return not has_word(header, _NON_PERSON_WORDS)
    has_owner_word = has_word(header, rf"{_PERSON_WORDS}|device|card|tax|mobile|cell|loyalty")
    is_count = has_word(header, r"of") or has_only_words(header, r"session|number|no")
    if has_owner_word and has_word(header, rf"{_IDENTIFIER_WORDS}|4") and not is_count:
        return True
    has_multiple_words = "_" in to_snake_case(header)
    if has_multiple_words and has_only_words(header, r"loyalty|card|billing|shipping|first|last"):
        return True
    is_person = has_only_words(header, rf"{_PERSON_WORDS}|company|billing|shipping|bill|ship|to")
    return has_word(header, _PERSONAL_WORDS) or (
        is_person and has_word(header, rf"{_PERSON_WORDS}|company|to")
    )
