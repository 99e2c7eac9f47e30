"""Renders results with Great Expectations' Data Docs renderer, and converts its blocks to text.

Its own HTML view is not used: that loads Bootstrap from CDNs, and does not escape table cells.
"""

import html
import re
from collections.abc import Sequence
from typing import Any

from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.render.renderer import ValidationResultsPageRenderer

from geoab_tasks.validation.results import DocumentRow

_PLACEHOLDER = re.compile(r"\$\{?(\w+)\}?")
_DEFAULT_TEMPLATE = "$expectation_type(**$kwargs)"  # of an expectation without a renderer
_MAX_TEXT_LENGTH = 300  # of a value, which may be a whole document or a list of all values


def render_rows(validations: Sequence[ExpectationValidationResult]) -> list[DocumentRow]:
    """Return the Data Docs row of each of one suite's `validations`."""
    suite_result = ExpectationSuiteValidationResult(True, list(validations), "suite", meta={})
    document: Any = ValidationResultsPageRenderer().render(suite_result).to_json_dict()
    _, *sections = document["sections"]
    # The renderer groups the rows by column, and keeps their order within each.
    tables = {
        section["section_name"]: iter(section["content_blocks"][1]["table"]) for section in sections
    }
    rows = []
    for validation in validations:
        column = get_configuration(validation).kwargs.get("column")
        section_name = "Table-Level Expectations" if column is None else column
        _, expectation_cell, observed_cell, *_ = next(tables[section_name])
        rows.append(_build_row(column, expectation_cell, observed_cell))
    return rows


def get_configuration(validation: ExpectationValidationResult) -> Any:
    return validation.expectation_config


def pop_exception(validation: ExpectationValidationResult) -> tuple[str, str] | None:
    """Remove and return the message and traceback of the exception that an expectation raised."""
    info = validation.exception_info
    # It is one record, or a record for each metric that failed.
    for record in [info] if "raised_exception" in info else info.values():
        if record["raised_exception"]:
            validation.exception_info = {}
            validation.result = {"observed_value": "error"}
            return record["exception_message"], record["exception_traceback"]
    return None


def _build_row(column: str | None, expectation_cell: Any, observed_cell: Any) -> DocumentRow:
    sentence, *blocks = (
        expectation_cell if isinstance(expectation_cell, list) else [expectation_cell]
    )
    notes, unexpected_values = [], []
    for block in blocks:
        if isinstance(block, dict) and "Unexpected" in str(block.get("header_row")):
            unexpected_values = [_truncate_text(_format_block(row[0])) for row in block["table"]]
        elif text := _format_block(block):
            notes.append(text)
    observed = _truncate_text(_format_block(observed_cell)).removeprefix("--")
    parts = _split_template(**sentence["string_template"])
    return DocumentRow(column, parts, notes, unexpected_values, observed)


def _split_template(
    template: str, params: dict[str, Any] | None = None, **styling: Any
) -> list[tuple[str, bool]]:
    params = dict(params or {})
    if template == _DEFAULT_TEMPLATE:
        arguments = {key: value for key, value in params["kwargs"].items() if key != "column"}
        names = ", ".join(f"{key} ${key}" for key in arguments)
        template = params["expectation_type"].replace("_", " ") + f" ({names})" * bool(names) + "."
        params = arguments
    if schema := params.get("formatted_json"):  # the only parameter that is markup
        params["formatted_json"] = html.unescape(
            schema.removeprefix("<pre>").removesuffix("</pre>")
        )
    parts, position = [], 0
    for match in _PLACEHOLDER.finditer(template):
        if match[1] in params:
            parts.append((template[position : match.start()], False))
            parts.append((_truncate_text(str(params[match[1]])), True))
            position = match.end()
    return [*parts, (template[position:], False)]


def _format_block(block: Any) -> str:
    if not (isinstance(block, dict) and "content_block_type" in block):
        return "null" if block is None else str(block)
    if "string_template" in block:
        return "".join(text for text, _ in _split_template(**block["string_template"])).strip()
    # A chart has no table, and is omitted: it needs a script.
    return "; ".join(" ".join(map(_format_block, row)) for row in block.get("table", ()))


def _truncate_text(text: str) -> str:
    text = text.replace("\0", "\ufffd")  # Postgres cannot store NUL.
    return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}…"
