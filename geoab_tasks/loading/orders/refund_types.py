"""Reads a column such as `Transaction Type`, which marks refunds that have no minus sign."""

from dataclasses import replace

import pandas as pd

from geoab_tasks.formatting import format_count
from geoab_tasks.loading.headers import normalize_header
from geoab_tasks.loading.mapping.values import AmountTerm
from geoab_tasks.loading.parsing.cells import as_text, get_distinct_values

_REFUND_TYPES = frozenset({"refund", "partialrefund", "chargeback", "creditnote", "creditmemo"})


def apply_refund_signs(
    terms: list[AmountTerm], row_types: pd.Series, notes: list[str]
) -> list[AmountTerm]:
    """Return `terms` with a negative amount in each row whose type is a refund."""
    keys = {value: normalize_header(value) for value in get_distinct_values(row_types)}
    # `Return` may be a ticket type, so it means a refund only if `Sale` also occurs.
    refund_types = _REFUND_TYPES | ({"return"} if "sale" in keys.values() else set())
    is_refund = as_text(row_types).isin(
        [value for value, key in keys.items() if key in refund_types]
    )
    amounts = terms[0].values[is_refund]
    if (amounts < 0).any() or not (amounts > 0).any():  # The amounts are already signed.
        return terms
    notes.append(
        f"By column {row_types.name!r}, read as negative amounts: "
        f"{format_count(len(amounts), 'refund')}."
    )
    return [
        replace(term, values=term.values.mask(is_refund, -term.values))
        if term.target == "amount"
        else term
        for term in terms
    ]
