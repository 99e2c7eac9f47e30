import datetime as dt
from functools import partial

import pandas as pd
import pytest

from geoab_tasks import reports

TEMPLATE = """
{% extends "frame.html" %}{% import "macros.html" as ui %}
{% block title %}Title{% endblock %}
{% block verdict %}{% call ui.verdict("good", name) %}<p>{{ name }}</p>{% endcall %}{% endblock %}
{% block body %}
{{ ui.key_figures([(name, name, name)]) }}{{ ui.figure("", name, name) }}
{{ ui.table(rows, {"name": name, "share": ("Share", "percent", 0)}, limit=1) }}
{% endblock %}
"""


@pytest.fixture
def render_page(tmp_path, monkeypatch):
    (tmp_path / "pipeline" / "templates").mkdir(parents=True)
    (tmp_path / "pipeline" / "__init__.py").touch()
    (tmp_path / "pipeline" / "templates" / "page.html").write_text(TEMPLATE)
    monkeypatch.syspath_prepend(tmp_path)
    return partial(
        reports.render_report, "pipeline", "page.html", market="fi", as_of=dt.date(2026, 1, 5)
    )


def test_user_text_is_escaped_in_every_macro(render_page):
    name = '"><blink>'
    checks = pd.DataFrame(
        {"name": name, "severity": "warn", "passed": [True, False], "failing_rows": [0, 1200]}
    ).assign(message=["", name])

    html = render_page(
        market=name,
        warnings=[name],
        checks=checks,
        name=name,
        rows=pd.DataFrame({"name": name, "share": [0.25, 0.75]}),
    )

    assert "<blink>" not in html
    for expected in (
        "&lt;blink&gt;",
        "25%",
        "The first 1 of 2 rows",
        "1 of 2 checks",
        "1,200",
    ):
        assert expected in html


def test_each_finding_is_stated_once(render_page):
    message = "Its orders stopped."
    checks = pd.DataFrame(
        [("gaps", "warn", False, 2, "Two days are missing.")],
        columns=["name", "severity", "passed", "failing_rows", "message"],
    )
    warnings = [f"Oulu: {message}", "2026-01-02: Two days are missing.", f"Turku: {message}"]
    html = render_page(
        warnings=warnings, checks=checks, name="a", rows=pd.DataFrame(columns=["name", "share"])
    )
    assert html.count(message) == html.count("Two days are missing.") == 1
    assert f"<li>Oulu / Turku: {message}</li>" in html
    assert "<td>Gaps</td>" in html
