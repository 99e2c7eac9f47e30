"""Infers whether an amount is line-level or a repeated order-level value."""

from dataclasses import replace

import pandas as pd

from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_count
from geoab_tasks.loading.grouping.row_groups import RowGroups, factorize_rows
from geoab_tasks.loading.headers import has_word
from geoab_tasks.loading.mapping.layouts import AmountLevel
from geoab_tasks.loading.mapping.values import AmountTerm
from geoab_tasks.loading.options import Repeats

# A term is order-level if this many orders repeat it on lines whose main amounts differ.
_MIN_ORDERS_AS_EVIDENCE = 3


def resolve_amount_levels(
    terms: list[AmountTerm], groups: RowGroups, repeats: Repeats | None, has_duplicates: bool
) -> list[AmountTerm]:
    """Return `terms` with every level set. The first term is the main amount.

    `has_duplicates` is whether duplicate rows were dropped. Raises DataError if a level is
    ambiguous and `repeats` is None, or if `repeats` contradicts the data.
    """
    main_term = terms[0]
    main_term = replace(
        main_term, level=main_term.level or _infer_main_level(main_term, groups, repeats)
    )
    resolved = [main_term]
    for term in terms[1:]:
        resolved.append(
            replace(term, level=term.level or _infer_level(term, main_term, groups, repeats))
        )
    if repeats == "once" and not has_duplicates and all(term.level == "line" for term in resolved):
        conflicts = groups.find_conflicts(main_term.values.where(main_term.values > 0))
        if terms[0].level is None and conflicts.any():
            raise DataError(
                f"--repeats once: row {conflicts.idxmax():,} differs in {main_term.values.name!r} "
                "from an earlier row of its id, as in most ids. If the rows are separate lines, "
                "remove the option."
            )
    return resolved


def _count_repeating_orders(values: pd.Series, groups: RowGroups) -> tuple[int, int]:
    """Count the orders with several positive values, and those among them with a constant value."""
    positive = values.where(values > 0)
    has_multiple_values = groups.count_rows(positive.notna()) > 1
    is_constant = groups.count_rows(groups.find_conflicts(positive)) == 0
    return int(has_multiple_values.sum()), int((has_multiple_values & is_constant).sum())


def is_order_level(term: AmountTerm, groups: RowGroups) -> bool:
    """Return whether the main amount `term` appears to be an order total repeated on each line."""
    header = term.values.name
    if term.level or has_word(header, r"(line)?item|line|unit"):
        return term.level == "order"
    order_count, constant_count = _count_repeating_orders(term.values, groups)
    is_named_total = has_word(header, r"order|booking|invoice|grand")
    return constant_count > 0 and (2 * constant_count >= order_count or is_named_total)


def _infer_main_level(term: AmountTerm, groups: RowGroups, repeats: Repeats | None) -> AmountLevel:
    order_count, constant_count = _count_repeating_orders(term.values, groups)
    if is_order_level(term, groups):
        return _get_level_from_option(term, constant_count, order_count, repeats)
    return "order" if repeats == "once" and not order_count else "line"


def _infer_level(
    term: AmountTerm, main_term: AmountTerm, groups: RowGroups, repeats: Repeats | None
) -> AmountLevel:
    values = term.values
    if main_term.level == "line":  # A refund equal to its line's amount is not evidence.
        is_partial = (values > 0) & (values != main_term.values)
        values = values.where((groups.count_rows(is_partial) > 0)[groups.codes])
    order_count, constant_count = _count_repeating_orders(values, groups)
    if not constant_count or 2 * constant_count < order_count:
        return "line"
    has_different_lines = groups.count_rows(groups.find_conflicts(main_term.values)) > 0
    _, evidence_count = _count_repeating_orders(
        values.where(has_different_lines[groups.codes]), groups
    )
    is_evident = constant_count == order_count and evidence_count >= _MIN_ORDERS_AS_EVIDENCE
    if main_term.level == "order" or is_evident:
        return "order"
    return _get_level_from_option(term, constant_count, order_count, repeats)


def _get_level_from_option(
    term: AmountTerm, constant_count: int, order_count: int, repeats: Repeats | None
) -> AmountLevel:
    if repeats is None:
        raise DataError(
            f"Column {term.values.name!r} repeats one value on the rows of {constant_count:,} of "
            f"the {format_count(order_count, 'id')} with several rows. Add --repeats sum if each "
            "row has its own value, or --repeats once if the value is the total for the id."
        )
    return "line" if repeats == "sum" else "order"


def compute_contributions(term: AmountTerm, groups: RowGroups, times: pd.Series) -> pd.Series:
    """Return each row's signed contribution, so that a sum per order is right at either level.

    An order-level value counts only on its last row. A repeated negative row is one refund.
    """
    values = term.values
    if term.level == "order" and not groups.has_unique_keys:
        is_refund = values < 0
        keys = (groups.codes, values > 0, values.where(is_refund), times.where(is_refund))
        is_repeated = pd.Series(factorize_rows(*keys)).duplicated(keep="last").to_numpy()
        values = values.mask(is_repeated & values.notna(), 0.0)
    return -values if term.is_subtracted else values
