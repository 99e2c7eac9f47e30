import datetime as dt
import html
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from geoab_tasks import reports, site
from geoab_tasks.site.bandit.layout import ORIGINAL, SiteLayout, compute_value_id
from geoab_tasks.site.pipeline.artifacts import VISITS
from geoab_tasks.site.reporting import report
from geoab_tasks.site.storage.snapshot import VisitTotals
from tests.site.support import (
    NOON,
    define_layout,
    make_headline_slot,
    make_visit,
    record_visits,
    run_site,
    shift_noon,
)
from tests.support import make_market, run_query

LONG_VALUE = "Free delivery " + "and free returns " * 20 + "today"
EXCLUSION_COLUMNS = ["start", "end", "reason", "description", "visits", "conversions"]


def make_result(*other_values, objective="conversions", visit_count=12_000, **attributes):
    """LONG_VALUE doubles conversion at a fifth of the amount, and "Sold out" halves conversion."""
    layout = SiteLayout(slots=[make_headline_slot(LONG_VALUE, "Sold out", *other_values)])
    rng, optimizer = np.random.default_rng(0), site.Optimizer(layout.choices, objective=objective)
    codes = rng.integers(3, size=visit_count)
    optimizer.learn(
        pd.DataFrame(index=range(visit_count)),
        pd.DataFrame({"headline": np.array(layout.choices["headline"])[codes]}),
        rng.random(visit_count) < np.array([0.1, 0.2, 0.05])[codes],
        amounts=np.array([50, 10, 250])[codes],
    )
    days = pd.DataFrame({"date": pd.date_range(end=NOON.date(), periods=4)}).assign(
        visits=3_000,
        conversions=600,
        revenue=18_000.0,
        holdout_visits=300,
        holdout_conversions=30,
        holdout_revenue=1_500.0,
    )
    totals = {"counted": VisitTotals(13_200, 2_520), "waiting": VisitTotals(0, 0)}
    defaults = {
        "snapshot": SimpleNamespace(source="live", counted_until=NOON, **totals),
        "optimizer": optimizer,
        "findings": optimizer.findings(),
        "layout": layout,
        "days": days,
        "is_adapting": True,
        "lift": site.HoldoutLift(1.0, (0.6, 1.5), 1_200, 0.1),
        "revenue_lift": site.HoldoutLift(0.2, (0.05, 0.4), 12_000, 0.1),
        "lift_withheld_reason": None,
        "exclusions": pd.DataFrame(columns=EXCLUSION_COLUMNS),
        "measure_lift": lambda objective, until: site.HoldoutLift(0.2, (0.05, 0.4), 1, 0.1),
    }
    return SimpleNamespace(**defaults | attributes)


def render_page(result):
    """Return the report's HTML and the summary."""
    context = report.build_report_context(result, make_market(readout={"currency": "€"}))
    checks = pd.DataFrame(columns=["name", "severity", "passed", "failing_rows", "message"])
    frame = {"market": "fi", "as_of": NOON, "warnings": [], "checks": checks}
    page = reports.render_report("geoab_tasks.site.reporting", "report.html", **frame, **context)
    return page, context["summary"]


@pytest.fixture
def render_text(monkeypatch):
    """Return a function that gives the report's visible text and the summary, without charts."""
    for name in "draw_lines", "draw_heatmap":
        monkeypatch.setattr(report.charts, name, lambda *args, **kwargs: "")

    def render(result):
        page, summary = render_page(result)
        text = re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", " ", page.partition("<main>")[2])
        return " ".join(html.unescape(text).split()), summary

    return render


def test_report_opens_with_the_decisions_and_shows_long_values_in_full(render_text):
    text, summary = render_text(make_result("Unseen"))
    assert re.search("UTC Keep 1 value and drop 1 Keep headline “Free .*today” Drop head", text)
    assert f"{LONG_VALUE} Keep +" in text
    assert compute_value_id(LONG_VALUE) not in text
    assert "Unseen Too few visits so far Open" in text
    assert text.index("Lift in conversion") < text.index("Lift in revenue per visitor")
    assert "now gets" in text
    assert summary.startswith("Keep 1 value and drop 1.\n  Keep: headline “Free delivery")
    assert "\n  Drop: headline “Sold out”\n  Wait: 1 value has too few visits so far.\n" in summary


def test_revenue_objective_reverses_the_decisions_and_is_reported_in_money(render_text):
    text, summary = render_text(make_result(objective="revenue"))
    assert "Keep: headline “Sold out”\n  Drop: headline “Free" in summary
    assert "earn 20% more per visitor" in summary
    assert "€12,000 of revenue gained" in summary
    assert text.index("Lift in revenue per visitor") < text.index("Lift in conversion")
    assert "€6.00 over 12,000 adapted visits, and €5.00 over 1,200" in text
    best_revenue = re.search(r"within 5% of it\. €([\d.]+)", text)[1]
    assert float(best_revenue) == pytest.approx(0.05 * 250, rel=0.15)
    assert not re.search(r"(on|Estimated|is in) conversion|Conversion by day|pages convert", text)


def test_revenue_objective_with_few_amounts_says_that_conversion_is_compared(render_text):
    text, _ = render_text(make_result(objective="revenue", visit_count=300, revenue_lift=None))
    assert "too few conversions have had an amount" in text
    assert "effect on conversion" in text
    assert "Too early to measure a lift" in text


def test_without_slots_everyone_gets_the_original_page(render_text):
    text, summary = render_text(make_result("Unseen", is_adapting=False))
    assert summary.startswith("Everyone gets the original page.")
    assert "Everyone gets the original page" in text
    assert not re.search(r"\bnow\b|are held out|pages convert |Wait", text + summary)


@pytest.mark.parametrize(
    ("hours_ago", "visit_count", "headline"),
    [(0, 700, "Check the conversion tag"), (0, 20, "Keep 1"), (3, 700, "Keep 1")],
)
def test_only_an_ongoing_outage_of_most_traffic_is_the_headline(
    render_text, hours_ago, visit_count, headline
):
    end = NOON - dt.timedelta(hours=hours_ago)
    row = end - dt.timedelta(hours=6), end, "no_conversions", "None converted.", visit_count, 0
    text, summary = render_text(
        make_result(
            exclusions=pd.DataFrame([row], columns=EXCLUSION_COLUMNS),
            lift=None,
            revenue_lift=None,
            lift_withheld_reason="The holdout is too small.",
        )
    )
    assert summary.startswith(headline)
    assert ("Check: None converted." in summary) == (hours_ago == 0)
    assert f"{end:%H:%M} UTC No conversions None converted. {visit_count} 0" in text
    assert "No lift can be given. The holdout is too small." in text
    assert "Lift in" not in text


def test_a_loss_against_the_holdout_is_the_headline(render_text):
    _, summary = render_text(make_result(lift=site.HoldoutLift(-0.2, (-0.3, -0.1), -600, 0.1)))
    assert summary.startswith("Review the values")
    assert "600 conversions lost." in summary


def test_no_gain_is_claimed_for_a_lift_within_chance(render_text):
    _, summary = render_text(make_result(lift=site.HoldoutLift(0.1, (-0.1, 0.3), 200, 0.1)))
    assert "No clear difference in conversion" in summary
    assert "(90% interval −10.0% to +30.0%).\n" in summary


def test_a_slot_of_200_values_shows_a_few_and_collapses_the_others(render_text):
    text, summary = render_text(make_result(*(f"Offer {index}" for index in range(197))))
    visible, collapsed = text.split("192 more values")
    assert f"{LONG_VALUE} Keep" in visible
    assert visible.count("Offer") == 5
    assert "Sold out Drop" in visible
    assert all(f"Offer {index} " in visible + collapsed for index in range(197))
    assert len(summary) < 1_000


def test_report_escapes_markup_and_no_output_contains_a_user_id(store):
    markup = "<script>alert(1)</script>"
    define_layout(store, make_headline_slot(markup))
    group_features = [{markup: markup}, {markup: "plain", "n": 3}]
    visited_at = shift_noon(-200)
    visits = [
        make_visit(
            f"secret{index}",
            visited_at,
            headline=markup,
            converted_at=visited_at,
            features=group_features[index % 2] | {f"k{index}": 1},
        )
        for index in range(400)
    ]
    record_visits(store, visits)
    run = run_site(store, NOON, report=True)
    page = run_query(store, "select html from geoab.reports")["html"][0]
    assert "&lt;script&gt;alert" in page
    assert page.count("<script") == 1  # the frame's own
    checkpoint = run_query(store, "select optimizer from geoab.site_checkpoints")["optimizer"][0]
    assert "secret" not in page + checkpoint + run.read_frame(VISITS).to_csv()
    values = run_query(store, "select * from geoab.current_site_values order by is_original")
    assert values[["value", "visits"]].to_numpy().tolist() == [[markup, 400], [ORIGINAL, 0]]
