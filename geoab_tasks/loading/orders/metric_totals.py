"""Reduces the lines of an order to one value of each named metric, also across files."""

import json
from typing import Literal

import pandas as pd

from geoab_tasks.config.metrics import Metric
from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_count
from geoab_tasks.loading.grouping.duplicates import require_complete_sums
from geoab_tasks.loading.grouping.row_groups import RowGroups
from geoab_tasks.loading.headers import has_only_words, has_word
from geoab_tasks.loading.mapping.layouts import AmountLevel
from geoab_tasks.loading.mapping.metrics import MetricValues
from geoab_tasks.loading.orders.merging import MergedLines
from geoab_tasks.loading.parsing.cells import describe_cell

# How the lines of an order in a later file relate to its stored lines.
LineOverlap = Literal["none", "none, stored refund", "all stored", "all incoming", "unknown"]


def sum_metric_lines(metric: MetricValues, merged: MergedLines, notes: list[str]) -> MetricValues:
    """Return each order's value from those of its lines. Raises DataError if that is ambiguous."""
    return metric._replace(values=_sum_lines(*metric, merged, notes))


def _sum_lines(
    name: str, metric: Metric, values: pd.Series, merged: MergedLines, notes: list[str]
) -> pd.Series:
    groups, is_refund = merged.groups, merged.is_refund
    values = values.loc[merged.row_numbers]
    if metric.count:
        return groups.aggregate(values, "max")
    sales, refunds = values.mask(is_refund), values.where(is_refund)
    if (metric.per or _infer_level(name, values, merged)) == "order":
        return _take_order_values(name, sales, groups).add(
            groups.aggregate(refunds.where(refunds < 0), "sum"), fill_value=0
        )
    if (refunds > 0).any() and not (refunds < 0).any():
        notes.append(f"Column {values.name!r} has no sign in refund rows, and was subtracted.")
        values = values.mask(is_refund, -values)
    if not metric.blank_is_zero:
        require_complete_sums(name, sales, groups, is_exempt=is_refund | merged.is_void)
    return groups.aggregate(values.mask(merged.is_void, 0.0), "sum")


def _infer_level(name: str, values: pd.Series, merged: MergedLines) -> AmountLevel:
    """Raise DataError if each line's own value cannot be told from a repeated order total."""
    header, groups, sales = str(values.name), merged.groups, values.mask(merged.is_refund)
    if groups.count_rows(~merged.is_refund).max() <= 1:
        return "line"
    # Rows that never differ may be duplicates, whatever the header says.
    if _is_line_header(header) and any(
        groups.find_conflicts(column).any() for column in merged.line_columns
    ):
        return "line"
    has_several_values = groups.count_rows(sales.notna()) > 1
    if not has_several_values.any():  # Only each order's first line is filled.
        return "order"
    has_several_values &= groups.count_rows(sales.fillna(0) != 0) > 0
    is_constant = groups.count_rows(groups.find_conflicts(sales)) == 0
    order_count = int(has_several_values.sum())
    constant_count = int((has_several_values & is_constant).sum())
    if constant_count and 2 * constant_count >= order_count:
        raise DataError(
            f"Column {header!r} repeats one value on the lines of {constant_count:,} of the "
            f"{format_count(order_count, 'order')} with several lines. In geoab.toml, set "
            f'metrics.{name}.per = "line" if each line has its own value, or "order" if the value '
            "is the order's total."
        )
    return "line"


def _is_line_header(header: str) -> bool:
    names_line = has_word(header, "lineitem|line") and not has_word(header, "count|items|order")
    return names_line or has_only_words(header, "qty|quantity")


def _take_order_values(name: str, sales: pd.Series, groups: RowGroups) -> pd.Series:
    non_zero = sales.where(sales != 0)
    if (conflicts := groups.find_conflicts(non_zero)).any():
        raise DataError(
            f"{describe_cell(sales, conflicts)}, which differs from an earlier line of its order, "
            f'but metrics.{name}.per is "order". Fix the cell, or set per = "line".'
        )
    return groups.take_first(non_zero).fillna(groups.take_first(sales))


def combine_metric_values(
    order_id: str, stored_json: str | None, incoming_json: str, overlap: LineOverlap
) -> str:
    """Return the JSON values of an order that has lines both in the store and in the file.

    `overlap` says which lines are in both. Raises DataError if a sum cannot be determined.
    """
    stored = json.loads(stored_json) if isinstance(stored_json, str) else {}
    combined = dict(stored)
    for key, value in json.loads(incoming_json).items():
        stored_value = stored.get(key) or 0
        if overlap == "all stored":
            combined[key] = value
        elif value is None:
            continue
        elif key.startswith("count:"):
            combined[key] = max(value, stored_value)
        elif key.startswith("order_sum:"):
            if overlap.startswith("none") and value * stored_value < 0:  # A refund.
                combined[key] = round(value + stored_value, 9)
            elif overlap != "all incoming" or not stored_value:
                combined[key] = value
        elif overlap == "none, stored refund" or (overlap == "none" and key in stored):
            combined[key] = round(value + stored_value, 9)
        elif overlap == "unknown":
            raise DataError(
                f"The file has only some lines of the stored order {order_id!r}, so the sum of "
                f"{key.partition(':')[2]!r} cannot be determined. Load a file with all lines of "
                "that order."
            )
    return json.dumps(combined)
