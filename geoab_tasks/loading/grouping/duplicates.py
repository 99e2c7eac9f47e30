"""Merges rows that share a key: exact duplicates, or breakdowns such as campaigns."""

from collections.abc import Collection, Mapping

import pandas as pd

from geoab_tasks.config.inputs import Input
from geoab_tasks.errors import DataError
from geoab_tasks.formatting import format_count
from geoab_tasks.loading.grouping.row_groups import RowGroups, factorize_rows
from geoab_tasks.loading.headers import format_column_option
from geoab_tasks.loading.options import Repeats

_SUMMED_COLUMNS = ("cost", "orders", "revenue")


def merge_duplicates(
    rows: pd.DataFrame,
    spec: Input,
    repeats: Repeats | None,
    breakdowns: list[pd.Series] | None,
    headers: Mapping[str, str],
    notes: list[str],
    metric_columns: Collection[str] = (),
) -> tuple[pd.DataFrame, RowGroups]:
    """Return one row per key, and the groups, for any input other than orders and bookings.

    `breakdowns` are the layout's columns that distinguish rows to sum, or None without a layout.
    `headers` maps target columns to source expressions, and `metric_columns` are summed like
    orders. Raises DataError if rows conflict, or if `repeats` is None and rows could be either
    summed or deduplicated.
    """
    groups = RowGroups(*(rows[name] for name in spec.key))
    if groups.has_unique_keys:
        return rows.reset_index(drop=True), groups
    row_count = len(rows)
    summed_names = [name for name in rows if name in (*_SUMMED_COLUMNS, *metric_columns)]
    if summed_names and repeats != "sum":
        part_codes = pd.Series(factorize_rows(groups.codes, *breakdowns or ()), index=rows.index)
        if repeats is None and (is_duplicate := part_codes.duplicated()).any():
            raise DataError(
                f"{format_count(int(is_duplicate.sum()), 'row')}, from row "
                f"{is_duplicate.idxmax():,} on, share the {' and '.join(spec.key)} of an earlier "
                "row. Add --repeats sum to add them up, or --repeats once if they are duplicates."
            )
        if breakdowns is None:
            summed_names = []
        else:  # Platforms restate recent days, so the last duplicate applies.
            rows = rows[~part_codes.duplicated(keep="last")]
            groups = RowGroups(*(rows[name] for name in spec.key))
    merged = pd.DataFrame(
        {
            name: groups.aggregate(column, "sum")
            if name in summed_names
            else take_common_value(column, groups, spec, headers)
            for name, column in rows.items()
        }
    )
    notes.append(describe_merge(row_count, len(merged), spec, summed_names))
    return merged, groups


def require_complete_sums(
    name: str, values: pd.Series, groups: RowGroups, *, is_exempt: pd.Series | None = None
) -> None:
    """Raise DataError if a group has both blanks and values of the metric `name`."""
    has_value = (groups.count_rows(values.notna()) > 0)[groups.codes]
    is_blank = values.isna() & has_value
    if is_exempt is not None:
        is_blank &= ~is_exempt
    if is_blank.any():
        raise DataError(
            f"Column {values.name!r} is blank in row {is_blank.idxmax():,}, but not in another row "
            f"that is summed with it. Fill it in or, if a blank means 0, set metrics.{name}."
            "blank_is_zero = true in geoab.toml."
        )


def describe_merge(row_count: int, key_count: int, spec: Input, summed_names: list[str]) -> str:
    suffix = f", with {' and '.join(summed_names)} summed" if summed_names else ""
    key = " and ".join(spec.key)
    return f"{format_count(row_count, 'row')} became {key_count:,}, one per {key}{suffix}."


def take_common_value(
    column: pd.Series, groups: RowGroups, spec: Input, headers: Mapping[str, str]
) -> pd.Series:
    """Return each group's value, or raise a DataError if its rows disagree."""
    name = str(column.name)
    if name in spec.key or not (conflicts := groups.find_conflicts(column)).any():
        return groups.take_first(column)
    group_values = column[groups.codes == groups.codes[conflicts.argmax()]]
    hint = "Fix or remove one of them."
    if spec.columns.get(name) == "text" and spec.name != "location_map":
        # `geoab erase` keeps orders, so an order_id must not contain the user_id.
        qualifier = "ordered_at" if (spec.name, name) == ("orders", "user_id") else name
        option = format_column_option(spec.key[0], f"{headers[spec.key[0]]}+{headers[qualifier]}")
        hint = f"If they are separate records, use {option}"
    raise DataError(
        f"Rows {group_values.first_valid_index():,} and {conflicts.idxmax():,} have the same "
        f"{' and '.join(spec.key)} but differ in {name}. {hint}"
    )
