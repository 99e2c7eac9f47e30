"""Finds and parses the source columns of named metrics."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from geoab_tasks.config.inputs import Input
from geoab_tasks.config.metrics import UNCOUNTED_VALUES, Metric
from geoab_tasks.errors import describe_unknown_name
from geoab_tasks.formatting import format_count, format_list, format_number
from geoab_tasks.loading.headers import find_column
from geoab_tasks.loading.mapping.values import ValueReader
from geoab_tasks.loading.parsing.cells import remove_placeholders
from geoab_tasks.loading.parsing.numbers import parse_numbers
from geoab_tasks.loading.parsing.text import parse_text


class MetricValues(NamedTuple):
    """A named metric's value in each row; NaN if it is blank."""

    name: str
    definition: Metric
    values: pd.Series

    def describe_total(self) -> str:
        total = format_number(self.values.sum(), 2 * self.definition.money)
        blank_count = int(self.values.isna().sum())
        blanks = f", and is blank in {format_count(blank_count, 'row')}" if blank_count else ""
        return f"The metric {self.name} from {self.definition.column!r} totals {total}{blanks}."


def select_loadable_metrics(spec: Input, metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    """Return the metrics that are read from a column of `spec`. Daily totals have only sums."""
    return {
        name: metric
        for name, metric in metrics.items()
        if spec.has_metrics and (metric.sum or (metric.count and spec.name == "orders"))
    }


def find_metric_columns(
    header: list[str], metrics: Mapping[str, Metric], notes: list[str]
) -> dict[str, int]:
    """Return the header index of each metric whose column the file has, and note the others."""
    indices = {}
    for name, metric in metrics.items():
        column = str(metric.column)
        if (index := find_column(header, column)) is not None:
            indices[name] = index
        else:
            description = describe_unknown_name("column", column, filter(None, header))
            notes.append(f"The metric {name} was not loaded: {description}")
    return indices


def describe_unused_columns(headers: list[str]) -> Iterator[str]:
    if headers:
        yield (
            f"Not loaded: {format_list(map(repr, headers), 20, keep_order=True)}. To measure a "
            "column, define a metric for it in geoab.toml, and load the file again."
        )


def read_metrics(
    indices: Mapping[str, int], metrics: Mapping[str, Metric], reader: ValueReader
) -> list[MetricValues]:
    """Parse the column at each metric's index. Raises DataError for an invalid cell."""
    return [
        MetricValues(name, metrics[name], _parse_values(index, metrics[name], reader))
        for name, index in indices.items()
    ]


def _parse_values(index: int, metric: Metric, reader: ValueReader) -> pd.Series:
    """Return each row's number or, for `count`, 1 or 0."""
    column = reader.table.get_column(index)
    if metric.sum:
        numbers = parse_numbers(column, decimal=reader.decimal, allow_thousands=True)
        if metric.money:
            return reader.currency_converter.convert_amounts(numbers, [column])
        return numbers
    texts = parse_text(column).str.lower().str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    if metric.equals:
        return (texts == metric.equals.lower()).astype("float64")
    return (remove_placeholders(texts).notna() & ~texts.isin(UNCOUNTED_VALUES)).astype("float64")
