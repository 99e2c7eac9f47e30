"""Great Expectations' pandas engine, with SQL's results where the two differ."""

import datetime as dt
import operator
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from great_expectations.execution_engine import PandasExecutionEngine

from geoab_tasks.validation.user_suites.numbers import (
    MAX_EXACT_FLOAT_INTEGER,
    to_decimal,
    to_number,
)

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "IN": lambda values, members: values.astype(object).isin(members),
    "NOT_IN": lambda values, members: ~values.astype(object).isin(members),
}


class MemoryExecutionEngine(PandasExecutionEngine):
    """Its batch is `frame`. `column_types` has the `SourceType` of each column."""

    def __init__(self, frame: pd.DataFrame, column_types: Mapping[str, str]) -> None:
        super().__init__(batch_data_dict={"source_rows": frame})
        self._column_types = column_types

    def resolve_metrics(self, metrics_to_resolve: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        metrics = list(metrics_to_resolve)
        others = [metric for metric in metrics if metric.metric_name not in _AGGREGATES]
        resolved: dict[Any, Any] = dict(super().resolve_metrics(others, *args, **kwargs))
        for metric in metrics:
            domain, arguments = metric.metric_domain_kwargs, metric.metric_value_kwargs
            if aggregate := _AGGREGATES.get(metric.metric_name):
                values = self.get_domain_records(domain)[domain["column"]].dropna()
                resolved[metric.id] = aggregate(values, arguments)
            elif correct_mask := _MASK_CORRECTIONS.get(metric.metric_name):
                is_unexpected, *domains = resolved[metric.id]
                rows = self.get_domain_records(domain)
                resolved[metric.id] = (
                    correct_mask(is_unexpected, rows, {**domain, **arguments}),
                    *domains,
                )
        return resolved

    def _apply_row_condition_filter(
        self, data: pd.DataFrame, row_condition: Any, domain_kwargs: dict[str, Any]
    ) -> pd.DataFrame:
        """`DataFrame.query` finds null unequal to any value, and cannot compare dates."""
        condition = row_condition if isinstance(row_condition, dict) else row_condition.dict()
        return data[self._evaluate_condition(data, condition)]

    def _evaluate_condition(self, rows: pd.DataFrame, condition: dict[str, Any]) -> Any:
        if "conditions" in condition:
            masks = (self._evaluate_condition(rows, part) for part in condition["conditions"])
            return reduce(operator.and_ if condition["type"] == "and" else operator.or_, masks)
        name = condition["column"]["name"]
        mask = rows[name].notna().to_numpy(copy=True)
        if "is_null" in condition:
            return mask != condition["is_null"]
        if "other_column" in condition:
            other_values = rows[condition["other_column"]["name"]]
            mask &= other_values.notna().to_numpy()
            operand = other_values[mask]
        else:
            operand = self._parse_parameter(name, condition["parameter"])
            if operand == [] and condition["operator"] == "NOT_IN":  # True also for null.
                return np.ones_like(mask)
        mask[mask.copy()] = _OPERATORS[condition["operator"]](rows[name][mask], operand)
        return mask

    def _parse_parameter(self, column: str, parameter: Any) -> Any:
        if isinstance(parameter, list):
            return [self._parse_parameter(column, member) for member in parameter]
        if self._column_types[column].startswith("timestamp"):
            return dt.datetime.fromisoformat(parameter)
        is_date = self._column_types[column] == "date"
        return dt.date.fromisoformat(parameter) if is_date else parameter


def convert_integers_to_objects(frame: pd.DataFrame) -> pd.DataFrame:
    """Use Python integers and NaN, so that a comparison is exact and never gives pd.NA."""
    for name, values in frame.items():
        if isinstance(values.dtype, pd.Int64Dtype) or _has_large_integers(values):
            frame[name] = values.to_numpy(object, na_value=np.nan)
    return frame


def convert_integers_to_floats(frame: pd.DataFrame) -> pd.DataFrame:
    """Use NaN where that loses no digit: Great Expectations' statistics fail on pd.NA."""
    for name, values in frame.items():
        if isinstance(values.dtype, pd.Int64Dtype) and not _has_large_integers(values):
            frame[name] = values.astype(float)
    return frame


def _has_large_integers(values: pd.Series) -> bool:
    return values.dtype.kind == "i" and bool((values.abs() > MAX_EXACT_FLOAT_INTEGER).any())


def _sum_as_decimals(values: pd.Series) -> Decimal:
    """In floats 0.1 + 0.2 is not 0.3, and a sum of int64 overflows silently."""
    counts = values.value_counts(sort=False)
    terms = map(operator.mul, map(to_decimal, counts.index.tolist()), counts.tolist())
    return sum(terms, Decimal())


def _compute_sum(values: pd.Series, _: Any) -> float | None:
    return to_number(_sum_as_decimals(values)) if len(values) else None


def _compute_mean(values: pd.Series, _: Any) -> float | None:
    return float(_sum_as_decimals(values) / len(values)) if len(values) else None


def _compute_median(values: pd.Series, arguments: Any) -> float | None:
    middle_values = values.sort_values().iloc[(len(values) - 1) // 2 : len(values) // 2 + 1]
    return _compute_mean(middle_values, arguments)


def _compute_quantiles(values: pd.Series, arguments: Any) -> list[float | None]:
    """Like SQL's PERCENTILE_DISC."""
    quantiles, ordered = arguments["quantiles"], values.sort_values()
    if ordered.empty:
        return [None] * len(quantiles)
    ranks = np.ceil(np.multiply(quantiles, len(ordered))).astype(int).clip(min=1)
    return list(ordered.iloc[ranks - 1].tolist())


def _compute_modes(values: pd.Series, _: Any) -> list[Any]:
    """Great Expectations' own drops the zone of timestamps."""
    return list(values.mode().tolist())


def _compare_decimal_sums(_: pd.Series, rows: pd.DataFrame, arguments: Any) -> pd.Series:
    terms = (map(to_decimal, rows[name].tolist()) for name in arguments["column_list"])
    total = to_decimal(arguments["sum_total"])
    return pd.Series([sum(row) != total for row in zip(*terms, strict=True)], rows.index, bool)


def _accept_equal_nulls(is_unexpected: pd.Series, rows: pd.DataFrame, arguments: Any) -> pd.Series:
    has_value = rows[arguments["column_A"]].notna() | rows[arguments["column_B"]].notna()
    return is_unexpected & has_value if arguments.get("or_equal") else is_unexpected


# By metric name: functions of a column's non-null values and the metric's arguments.
_AGGREGATES: dict[str, Callable[[pd.Series, Any], Any]] = {
    "column.sum": _compute_sum,
    "column.mean": _compute_mean,
    "column.median": _compute_median,
    "column.quantile_values": _compute_quantiles,
    "column.most_common_value": _compute_modes,
}
# By metric name: functions that return the mask of unexpected rows, given that of pandas.
_MASK_CORRECTIONS: dict[str, Callable[[pd.Series, pd.DataFrame, Any], pd.Series]] = {
    "multicolumn_sum.equal.condition": _compare_decimal_sums,
    "column_pair_values.a_greater_than_b.condition": _accept_equal_nulls,
}
