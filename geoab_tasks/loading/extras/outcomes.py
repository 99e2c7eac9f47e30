"""Detects extra columns that leak the outcome of a visit or a booking."""

import math

import numpy as np
import pandas as pd

from geoab_tasks.loading.headers import has_word
from geoab_tasks.loading.parsing.cells import as_text, remove_placeholders

_OUTCOME_WORDS = {
    "visits": r"amount|revenue|sales?|spen[dt]|paid|payment|profit|margin|purchased?|purchases"
    r"|bought|orders?|ordered|booked|booking|transactions?|conversions?|converted|outcome|reward"
    r"|clicks?|clicked|checkout|subscribed|signed|bounced?|duration|dwell|exit|pageviews|scroll"
    r"|refund(ed)?",
    "bookings": r"refund(s|ed)?|returned|cancel(l?ed|l?ation)|chargeback|disputed?|churn(ed)?",
}
# A header with one of these words describes earlier behavior.
_HISTORY_WORDS = (
    r"prior|past|prev(ious)?|last|first|history|historic(al)?|lifetime|before|since|ever|recent"
    r"|avg|average|mean|\d+[dmy]?|policy|free"
)
_MAX_CHANCE_PROBABILITY = 1e-4


def is_outcome(
    header: str, column: pd.Series, input_name: str, converted: pd.Series | None
) -> bool:
    """Check `header` and, if the rows' `converted` flags are given, the values of `column`."""
    if input_name not in _OUTCOME_WORDS:
        return False
    if has_word(header, _OUTCOME_WORDS[input_name]) and not has_word(header, _HISTORY_WORDS):
        return True
    return converted is not None and _is_conversion_leak(column, converted.to_numpy(bool))


def _is_conversion_leak(column: pd.Series, converted: np.ndarray) -> bool:
    """Return whether only converted visits have non-default values, beyond chance."""
    codes, distinct_values = column.factorize()
    is_value = remove_placeholders(as_text(pd.Series(distinct_values))).notna().to_numpy()
    default_codes = [code for code in np.unique(codes[~converted]) if code >= 0 and is_value[code]]
    if len(default_codes) > 1:
        return False
    non_default_count = int(
        (np.append(is_value, False)[codes] & ~np.isin(codes, default_codes)).sum()
    )
    # The probability that so many rows of an unrelated column all fall among the conversions.
    return non_default_count * math.log(converted.mean() or 1) < math.log(_MAX_CHANCE_PROBABILITY)
