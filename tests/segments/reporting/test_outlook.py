"""The value forecast in the report, the text summary and the overview."""

import datetime as dt
import html
import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoab_tasks.experiments.exports.tables import CustomerFilter, export_segments
from geoab_tasks.formatting import format_estimate
from geoab_tasks.reports.page import get_template_environment
from geoab_tasks.segments.pipeline import tasks
from geoab_tasks.segments.pipeline.artifacts import VALUE_SCORES
from geoab_tasks.segments.reporting.holdout import HoldoutSummary
from geoab_tasks.segments.reporting.outlook import ValueOutlook, build_cells
from geoab_tasks.segments.value.coverage import Coverage
from geoab_tasks.warehouse.statements import load_sql
from tests.segments.support import BOOKINGS, RUN_DATES, load_bookings, publish_run, read_table

AS_OF = RUN_DATES[2]


def get_text(page):
    page = re.sub(r"<(style|script)\b.*?</\1>|</?(span|b)\b[^>]*>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def set_currency(run):
    readout = run.market.readout.model_copy(update={"currency": "€"})
    return replace(run, market=run.market.model_copy(update={"readout": readout}))


def render_report(run):
    tasks.report(set_currency(run))
    ((summary, page),) = read_table(run.store, "reports")[["summary", "html"]].to_numpy()
    return summary, get_text(page)


def render_overview_card(run):
    with run.store.connect() as connection:
        rows = connection.execute(load_sql("overview/segments"), {"market": "fi"}).all()
    environment = get_template_environment("geoab_tasks.orchestration.ui")
    market = set_currency(run).market
    return get_text(environment.get_template("answers.html").module.segments(rows, market))


def make_scores(capture=(0.6, 0.5, 0.4), deviance=(0.3, 0.4, 0.5), total_error=-0.12):
    return pd.DataFrame(
        {
            "method": ["model", "rfm", "last_period"],
            "holdout_days": 60,
            "capture": capture,
            "deviance": deviance,
            "total_error": total_error,
            "is_published": np.arange(3) == np.argmin(deviance),
        }
    )


def make_holdout(**scores):
    coverage = Coverage(history_days=190, gap_days=10, has_amounts=True)
    return HoldoutSummary.from_tables(make_scores(**scores), None, dt.date(2026, 3, 12), coverage)


@pytest.fixture(scope="module")
def run(create_store):
    """A run in which `min_bookings` leaves some customers with a value but no segment."""
    return publish_run(load_bookings(create_store()), AS_OF, min_bookings=2)


@pytest.fixture(scope="module")
def report(run):
    return render_report(run)


def test_the_totals_include_customers_without_a_segment(run, report):
    summary, text = report
    values = read_table(run.store, "customer_values")
    unsegmented_count = len(values) - len(read_table(run.store, "segment_assignments"))
    total = format_estimate(values["expected_revenue"].sum(), "€")
    assert unsegmented_count > 0
    assert re.search(rf"No segment €\S+ €\S+ {unsegmented_count} ", text)
    assert f"Expect about {total} from today's customers Over 91 days" in text
    assert f"{AS_OF} to {AS_OF + dt.timedelta(days=90)}: about {total}" in summary
    assert f"Revenue at risk {format_estimate(values['revenue_at_risk'].sum(), '€')}" in text


def test_each_command_exports_the_customers_that_it_is_shown_with(run, report, tmp_path):
    pattern = r"(\d+) customers? · €([\d,.]+)[^·]*? geoab export segments ((?:--\S+ \S+ ?)+)"
    actions = re.findall(pattern, report[1].replace("--at-risk", "--at-risk true"))
    assert {"--tier", "--at-risk"} <= {word for action in actions for word in action[2].split()}
    for customer_count, amount, options in actions:
        words = shlex.split(options)
        pairs = list(zip(words[::2], words[1::2], strict=True))
        segments, tiers, at_risk = (
            tuple(value for option, value in pairs if option == name)
            for name in ("--segment", "--tier", "--at-risk")
        )
        customer_filter = CustomerFilter(segments, tiers, bool(at_risk))
        export_segments(run.store, "fi", tmp_path / "crm.csv", customer_filter)
        rows = pd.read_csv(tmp_path / "crm.csv")
        total = rows["revenue_at_risk" if at_risk else "expected_revenue"].sum()
        assert len(rows) == int(customer_count)
        assert float(amount.strip(",").replace(",", "")) == float(f"{total:.2g}")


def test_the_cards_show_the_median(run, report):
    profiles = read_table(run.store, "segment_profiles").query("feature == 'frequency'")
    shown_medians = re.findall(r"Bookings ([\d.]+) [\d.]+ [\d.]+", report[1])
    assert sorted(map(float, shown_medians)) == sorted(profiles["median"])


def test_the_overview_shows_the_expected_revenue_of_the_segments(run):
    total = read_table(run.store, "segment_values")["expected_revenue"].sum()
    assert f"About {format_estimate(total, '€')} of revenue" in render_overview_card(run)


def test_null_scores_give_no_chart_and_no_group_to_protect(run, report):
    original_scores = run.read_frame(VALUE_SCORES)
    run.write_frame(VALUE_SCORES, make_scores(np.nan, [np.nan] * 3, np.nan))
    summary, text = render_report(run)
    run.write_frame(VALUE_SCORES, original_scores)
    assert "could not be tested on the last 60 days" in summary
    assert "shorter than the forecast's 91 days" in text
    assert "Calibration" in report[1]
    assert not re.search(r"Calibration|--tier|\bnan\b", text + summary)


def test_without_amounts_no_money_is_shown(store):
    run = publish_run(load_bookings(store, BOOKINGS.assign(amount=0)), AS_OF)
    summary, text = render_report(run)
    total = read_table(store, "customer_values")["expected_bookings"].sum()
    for output in (summary, text, render_overview_card(run)):
        assert f"bout {format_estimate(total)} bookings" in output
        assert not re.search(r"€|revenue|spend|\bnan\b", output, re.IGNORECASE)


def test_without_a_forecast_the_reason_is_given_once(store):
    run = publish_run(load_bookings(store, BOOKINGS[BOOKINGS["booked_at"] > "2026-01-20"]), AS_OF)
    summary, text = render_report(run)
    assert text.count("requires 175 days") == 1
    assert "Who they are" in text
    assert "xpect" not in summary + text + render_overview_card(run)


def test_the_holdout_ends_on_the_last_day_with_a_booking():
    holdout = make_holdout()
    assert (holdout.start, holdout.end) == (dt.date(2026, 1, 1), dt.date(2026, 3, 1))


@pytest.mark.parametrize(
    ("total_error", "expected"),
    [(-0.12, "12% too low"), (0.3, "30% too high"), (0.004, "within 1%")],
)
def test_the_total_error_has_its_direction(total_error, expected):
    assert expected in make_holdout(total_error=total_error).describe_total_error()


def test_the_selection_names_the_published_method_and_any_better_ranking():
    assert make_holdout().describe_selection() == (
        "Published: the value model, for the lowest deviance."
    )
    assert make_holdout(deviance=(0.4, 0.3, 0.5)).describe_selection() == (
        "Published: RFM quintiles, for the lowest deviance. "
        "Ranking by the value model captured more in the top fifth: 60.0% against 50.0%."
    )


def test_only_a_weak_forecast_is_uninformative():
    assert make_holdout(deviance=(0.4, 0.3, 0.5)).is_informative
    assert not make_holdout(deviance=(0.98, 0.99, 1)).is_informative


def make_outlook(is_at_risk, **scores):
    """Two equal customers, of whom one has no segment."""
    amounts = {"value_tier": "top", "expected_bookings": 1, "expected_revenue": 10.0}
    amounts |= {"revenue_at_risk": 5.0 * is_at_risk}
    values = pd.DataFrame(amounts | {"purchase_probability": [0.5, 0.5], "is_at_risk": is_at_risk})
    sums = {"segment_id": [3], "customers": 1, "expected_buyers": 0.5}
    sums |= {"customers_at_risk": int(is_at_risk)}
    cells = build_cells(pd.DataFrame(amounts | sums), [values[:1], values[1:]])
    names = pd.Series({"3": "Loyal"})
    return ValueOutlook("fi", AS_OF, 91, True, "€", names, cells, make_holdout(**scores))


def render_actions(outlook):
    environment = get_template_environment("geoab_tasks.segments.reporting")
    return get_text(environment.get_template("actions.html").render(outlook=outlook))


def test_the_win_back_command_includes_customers_at_risk_without_a_segment():
    assert (
        "Everyone at risk 2 customers · €10 at risk "
        "geoab export segments --market fi --segment 3 --segment none --at-risk"
    ) in render_actions(make_outlook(is_at_risk=True))


def test_a_baseline_with_nobody_at_risk_gives_only_groups_to_protect():
    text = render_actions(make_outlook(is_at_risk=False, deviance=(0.4, 0.3, 0.5)))
    assert "--segment 3 --tier top" in text
    assert "Nobody is at risk" in text
    assert "--at-risk" not in text


def test_rounded_buyers_never_exceed_the_customers():
    assert ValueOutlook.format_buyers(556.2, 558) == "556"
    assert ValueOutlook.format_buyers(556.2, 900) == "560"


@given(st.floats(0.1, 1e15))
def test_an_estimate_is_a_plain_number_with_two_significant_digits(value):
    digits = format_estimate(value).replace(",", "")
    assert re.fullmatch(r"[\d.]+", digits)
    assert len(digits.replace(".", "").strip("0")) <= 2
    assert float(digits) == pytest.approx(value, rel=0.05)


@pytest.mark.parametrize(
    ("total_error", "is_reliable"), [(-0.24, True), (0.25, False), (-0.4, False), (np.nan, False)]
)
def test_a_total_that_failed_its_test_is_not_reliable(total_error, is_reliable):
    holdout = make_holdout(total_error=total_error)
    assert holdout.is_total_reliable == is_reliable
