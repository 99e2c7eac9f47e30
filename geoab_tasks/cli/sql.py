"""`geoab sql`"""

import csv
import io
import json
from collections.abc import Iterable
from numbers import Number
from typing import Annotated

import typer

from geoab_tasks.output import escape_formula


def run_sql(
    query: Annotated[str, typer.Argument(help="SQL for the results store.")],
    raw: Annotated[
        bool, typer.Option("--raw", help="Do not escape text that a spreadsheet would evaluate.")
    ] = False,
) -> None:
    """Run a statement on the results store, and print its result as CSV."""
    from geoab_tasks.orchestration.standalone.home import open_home

    with open_home() as home, home.store.begin() as connection:
        result = connection.execution_options(no_parameters=True).exec_driver_sql(query)
        if result.returns_rows:
            _print_row(result.keys(), raw)
            for row in result:
                _print_row(row, raw)


def _print_row(values: Iterable[object], raw: bool) -> None:
    # The writer quotes a carriage return only if its line terminator has one.
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(_format_cell(value, raw) for value in values)
    print(line.getvalue().removesuffix("\r\n"))


def _format_cell(value: object, raw: bool) -> object:
    if value is None or isinstance(value, Number):
        return value
    is_json = isinstance(value, dict | list)
    cell = json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)
    return cell if raw else escape_formula(cell)
