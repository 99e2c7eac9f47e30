"""Merges the rows of a daily orders file into one per date and location."""

from collections.abc import Mapping

import pandas as pd

from geoab_tasks.config.inputs import INPUTS
from geoab_tasks.loading.grouping.duplicates import merge_duplicates, require_complete_sums
from geoab_tasks.loading.grouping.row_groups import RowGroups
from geoab_tasks.loading.mapping.metrics import MetricValues
from geoab_tasks.loading.options import Repeats
from geoab_tasks.loading.parsing.statuses import RowStatus


def merge_daily_totals(
    daily: pd.DataFrame,
    metrics: list[MetricValues],
    statuses: pd.Series | None,
    repeats: Repeats | None,
    breakdowns: list[pd.Series] | None,
    headers: Mapping[str, str],
    notes: list[str],
) -> tuple[pd.DataFrame, RowGroups, list[MetricValues]]:
    """Return the merged rows, their groups and their metrics. A cancelled row adds nothing.

    The other parameters and the errors are those of `merge_duplicates`.
    """
    spec = INPUTS["daily_orders"]
    for name, definition, values in metrics:
        if not definition.blank_is_zero:
            require_complete_sums(name, values, RowGroups(*(daily[key] for key in spec.key)))
    # The prefix keeps a metric's name distinct from the frame's own columns.
    by_column = {f"metric {metric.name}": metric for metric in metrics}
    daily = daily.assign(**{column: metric.values for column, metric in by_column.items()})
    if statuses is not None:
        daily.loc[statuses >= RowStatus.LINE_CANCELLED, ["orders", *by_column]] = 0.0
        if "revenue" in daily:
            daily.loc[statuses >= RowStatus.REFUNDED, "revenue"] = 0.0
    daily, groups = merge_duplicates(daily, spec, repeats, breakdowns, headers, notes, by_column)
    totals = [metric._replace(values=daily.pop(column)) for column, metric in by_column.items()]
    return daily, groups, totals
