"""Renders a pipeline's template inside the shared frame, as one self-contained HTML page."""

import base64
import datetime as dt
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from geoab_tasks import formatting

# It is inline, so that a saved report is one file. The policy allows no other script.
_FRAME_SCRIPT = (Path(__file__).parent / "templates" / "frame.js").read_text(encoding="utf-8")
_FRAME_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_FRAME_SCRIPT.encode()).digest()).decode()
FRAME_SCRIPT_SOURCE = f"'sha256-{_FRAME_SCRIPT_HASH}'"
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; script-src {FRAME_SCRIPT_SOURCE}; style-src 'unsafe-inline'; "
    "img-src data:; base-uri 'none'"
)


def render_report(
    package: str,
    template: str,
    *,
    market: str,
    as_of: dt.date,
    warnings: Sequence[str],
    checks: pd.DataFrame,
    **context: Any,
) -> str:
    """Render `template`, which extends "frame.html", from `package`'s templates/ directory.

    `checks` has the columns name, severity ("fail" or "warn"), passed, failing_rows and message.
    `context` holds the template's other variables.
    """
    page = get_template_environment(package).get_template(template)
    checks = _deduplicate_check_messages(checks, warnings)
    warnings = _merge_warnings(warnings)
    return page.render(market=market, as_of=as_of, warnings=warnings, checks=checks, **context)


def _deduplicate_check_messages(checks: pd.DataFrame, warnings: Sequence[str]) -> pd.DataFrame:
    """Replace each message that is also a warning, so that the page states it once."""
    messages = [
        "See “Worth knowing”." if text and any(item.endswith(text) for item in warnings) else text
        for text in checks["message"].fillna("")
    ]
    return checks.assign(message=pd.array(messages, dtype="str"))


def _merge_warnings(warnings: Sequence[str]) -> list[str]:
    """Merge the warnings "SCOPE: message" that differ only in their locations or dates."""
    scopes_by_message: dict[str, list[str]] = {}
    for warning in dict.fromkeys(warnings):
        scope, separator, message = warning.partition(": ")
        scopes_by_message.setdefault(message if separator else warning, []).extend(
            [scope] if separator else []
        )
    return [
        f"{' / '.join(scopes)}: {message}" if scopes else message
        for message, scopes in scopes_by_message.items()
    ]


def extract_main_content(report: str) -> str:
    """Return the content of a rendered report's <main>, to show it in another frame."""
    return report.partition("<main>")[2].rpartition("</main>")[0]


@dataclass(frozen=True)
class _Column:
    heading: str
    is_numeric: bool
    cells: list[str]
    ranks: list[str] | None  # sort keys, if the cells do not sort as text


def _format_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> list[_Column]:
    """Format `frame`. A value of `columns` is a heading or (heading, style, *style_arguments)."""
    formatted_columns = []
    for name, spec in columns.items():
        heading, style, *arguments = (spec, "text") if isinstance(spec, str) else spec
        cells = [formatting.FORMATTERS[style](value, *arguments) for value in frame[name]]
        ranks = None if style == "text" else _rank_values(frame[name])
        is_numeric = style in formatting.NUMBER_FORMATTERS
        formatted_columns.append(_Column(heading, is_numeric, cells, ranks))
    return formatted_columns


def _rank_values(values: pd.Series) -> list[str]:
    return ["" if code < 0 else str(code) for code in pd.factorize(values, sort=True)[0]]


@cache
def get_template_environment(package: str) -> Environment:
    """Return an autoescaping environment with `package`'s templates and the shared ones."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("geoab_tasks.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(formatting.FORMATTERS, format_columns=_format_columns)
    environment.globals.update(
        frame_script=Markup(_FRAME_SCRIPT), content_security_policy=CONTENT_SECURITY_POLICY
    )
    return environment
