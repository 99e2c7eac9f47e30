"""Profit, break-even, and the tone and headline that follow from them."""

from dataclasses import replace
from functools import cache

import pytest
from pydantic import ValidationError

from geoab_tasks.experiments.analysis.profit import assess_profitability
from geoab_tasks.experiments.reporting.key_figures import list_key_figures
from geoab_tasks.experiments.reporting.summary import summarize_readout
from tests.experiments.analysis.test_readout import PLAN, read_out
from tests.experiments.support import build_daily
from tests.support import make_market

SPEND = 10_000.0


@cache
def compute_base_readout(lift=0.2, days=28):
    daily = build_daily(lift).assign(gross_profit=lambda rows: rows["revenue"] * 0.3)
    options = {"metrics": ["revenue", "gross_profit"], "money_metrics": ["revenue", "gross_profit"]}
    return read_out(daily, days=days, **options)


def set_returns(readout, spend=SPEND, **returns):
    """`returns` is (estimate, low, high) by metric."""

    def set_return(result):
        iroas, low, high = returns.get(result.metric, (0.1, 0.05, 0.15))
        return replace(result, incremental_spend=spend, iroas=iroas, iroas_low=low, iroas_high=high)

    return replace(readout, results=tuple(map(set_return, readout.results)))


def summarize(readout, **margins):
    basis = {"orders": "gross", "revenue": "gross", "gross_profit": "gross"}
    return summarize_readout(readout, market="fi", currency="€", basis=basis, margins=margins)


def get_key_figures(readout, **margins):
    figures = list_key_figures(readout, assess_profitability(readout, margins), "€")
    return {figure.label: (figure.value, figure.note) for figure in figures}


@pytest.mark.parametrize(
    ("iroas", "margin", "tone", "ending"),
    [
        ((4, 3, 5), 0.4, "good", "and returned €4.00 per €1 spent, above break-even"),
        ((3, 2, 4), 0.4, "warn", "and returned €3.00 per €1 spent, not clearly above break-even"),
        ((2, 1, 3), 0.4, "warn", "but returned €2.00 per €1 spent, probably below break-even"),
        ((2, 1.6, 2.4), 0.4, "bad", "but returned €2.00 per €1 spent, below break-even"),
        ((4, 3, 5), None, "neutral", "and returned €4.00 per €1 spent"),
        ((0.9, 0.5, 1.3), None, "warn", "€0.90 per €1 spent, probably below break-even"),
        ((0.6, 0.4, 0.8), None, "bad", "but returned €0.60 per €1 spent, below break-even"),
        ((-0.5, -2, 1), 0.4, "bad", "but returned −€0.50 per €1 spent, below break-even"),
    ],
)
def test_only_a_return_that_is_clear_of_break_even_is_green(iroas, margin, tone, ending):
    readout = set_returns(compute_base_readout(), revenue=iroas)
    summary = summarize(readout, **({"revenue": margin} if margin else {}))
    assert summary.tone == tone
    assert summary.text.splitlines()[0].endswith(f"{ending}.")


@pytest.mark.parametrize(
    ("uncounted_spend", "tone", "iroas", "profit"),
    [(2_500, "good", "€3.20", "€3,500"), (10_000, "warn", "€2.00", "−€4,000")],
)
def test_spend_on_days_that_do_not_count_is_stated_and_a_loss_after_it_is_not_green(
    uncounted_spend, tone, iroas, profit
):
    readout = set_returns(compute_base_readout(), revenue=(4, 3, 5))
    results = (replace(result, uncounted_spend=uncounted_spend) for result in readout.results)
    readout = replace(readout, results=tuple(results))
    summary, figures = summarize(readout, revenue=0.4), get_key_figures(readout, revenue=0.4)
    assert summary.tone == tone
    assert f"the return is {iroas}, and profit {profit}." in summary.brief[-1]
    assert f"€{SPEND + uncounted_spend:,.0f} on all days" in figures["Extra spend"][1]
    assert f"{profit} with all days' spend" in figures["Profit after ad spend"][1]


def test_profit_is_margin_times_revenue_less_spend():
    readout = set_returns(compute_base_readout(), revenue=(3, 2, 4))
    figures = get_key_figures(readout, revenue=0.4)
    assert figures["Profit after ad spend"] == ("€2,000", "−€2,000 to €6,000")
    assert figures["Break-even return"] == ("2.50", "at a margin of 40%")
    text = summarize(readout, revenue=0.4).text
    assert "profit after ad spend is €2,000 (−€2,000 to €6,000)" in text
    assert "both a gain and a loss" in text


def test_without_a_margin_there_is_a_break_even_margin_and_no_profit():
    figures = get_key_figures(set_returns(compute_base_readout(), revenue=(4, 2, 5)))
    assert figures["Break-even margin"] == ("25%", "20% to 50%")
    assert "Profit after ad spend" not in figures
    figures = get_key_figures(set_returns(compute_base_readout(), revenue=(2, 0.5, 4)))
    assert figures["Break-even margin"] == ("50%", "25% to over 100%")


@pytest.mark.parametrize(
    ("iroas", "tone", "profit"),
    [
        ((4, 3, 5), "good", ("−€6,000", "−€10,000 to −€2,000")),
        ((1, 0.5, 1.5), "bad", ("€6,000", "€4,000 to €8,000")),
    ],
)
def test_switching_off_loses_profit_exactly_if_the_channel_pays(iroas, tone, profit):
    readout = compute_base_readout(-0.2)
    readout = replace(readout, experiment=replace(PLAN, test_type="go-dark", channel="tv"))
    readout = set_returns(readout, -SPEND, revenue=iroas)
    figures = get_key_figures(readout, revenue=0.4)
    assert figures["Profit from switching off"] == profit
    assert figures["Change in spend"][0] == "−€10,000"
    assert summarize(readout, revenue=0.4).tone == tone


def test_a_profit_metric_takes_no_margin_and_comes_first():
    market = make_market(
        metrics={"gross_profit": {"sum": "profit", "money": True}},
        readout={"margin": 0.9, "profit_metric": "gross_profit"},
    )
    readout = set_returns(compute_base_readout(), revenue=(3, 2, 4), gross_profit=(0.7, 0.6, 0.8))
    summary = summarize(readout, **market.readout.margins)
    assert summary.tone == "bad"
    assert summary.headline.endswith("€0.70 of gross_profit per €1 spent, below break-even")
    assert summary.profitability.profit == pytest.approx((-3000, -4000, -2000))
    assert market.readout.get_break_even_return("gross_profit") == 1
    assert market.readout.get_break_even_return("revenue") == pytest.approx(1 / 0.9)
    assert market.readout.get_break_even_return("orders") is None


@pytest.mark.parametrize(
    "settings",
    [{"margin": 0}, {"margin": 40}, {"profit_metric": "revenue"}, {"profit_metric": "x"}],
)
def test_invalid_profit_settings_are_rejected(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        make_market(readout=settings)


def test_an_early_verdict_with_a_low_return_is_provisional_and_not_green():
    readout = set_returns(compute_base_readout(0.5, days=14), revenue=(1, 0.5, 1.5))
    summary = summarize(readout, revenue=0.4)
    assert summary.tone == "warn"
    assert summary.headline.endswith("is raising orders; so far its return is below break-even")
    assert "profit after ad spend is so far" in summary.text


def test_an_inconclusive_test_can_prove_a_loss_but_no_gain():
    loss, gain = (
        summarize(set_returns(compute_base_readout(0.0), revenue=iroas), revenue=0.4)
        for iroas in [(0.1, -1, 1.2), (4, 3, 5)]
    )
    assert (loss.tone, gain.tone) == ("bad", "warn")
    assert loss.headline.endswith("no clear effect on orders; its return is below break-even")
    assert "break-even" not in gain.headline


def test_a_withheld_readout_has_no_profit_and_no_key_figure():
    readout = set_returns(compute_base_readout(), revenue=(4, 3, 5))
    readout = replace(readout, results=(replace(readout.main, verdict="withheld"),))
    assert assess_profitability(readout, {"revenue": 0.4}) is None
    assert get_key_figures(readout, revenue=0.4) == {}


def test_the_text_has_both_totals_of_a_test_with_a_cooldown():
    readout = read_out(build_daily(0.2, days=35), replace(PLAN, cooldown_days=7), days=35)
    value, note = get_key_figures(readout)["Extra orders"]
    assert "with the cooldown" in note
    text = summarize(readout).text
    assert f"had {readout.main.incremental:,.0f} more orders" in text
    assert f"With the cooldown, that is {value} more" in text


def test_a_channel_keeps_its_spelling_and_a_basis_is_named_once():
    summary = summarize(replace(compute_base_readout(), experiment=replace(PLAN, channel="tv")))
    assert summary.headline.startswith("The tv campaign raised orders by")
    assert summary.basis == "The figures count orders, revenue and gross_profit gross."


def plan_on_gross_profit(readout, **experiment_changes):
    """Move the verdict of `readout` to gross_profit."""
    main = replace(readout.get_result("gross_profit"), verdict=readout.main.verdict)
    others = (result for result in readout.results if result.metric != main.metric)
    experiment = replace(readout.experiment, **experiment_changes)
    return replace(readout, experiment=experiment, results=(main, *others))


@pytest.mark.parametrize(
    ("revenue_return", "expected"),
    [((4, 3, 5), ("revenue", "unknown")), ((0.8, 0.7, 0.9), ("gross_profit", "below"))],
)
def test_a_named_metric_without_a_margin_proves_no_loss_against_revenue(revenue_return, expected):
    readout = plan_on_gross_profit(compute_base_readout())
    readout = set_returns(readout, revenue=revenue_return, gross_profit=(0.6, 0.5, 0.7))
    profitability = assess_profitability(readout, {})
    assert (profitability.result.metric, profitability.outcome) == expected


@pytest.mark.parametrize(
    ("test_type", "alternative"), [("hold-back", "less"), ("go-dark", "greater")]
)
def test_a_metric_that_the_channel_should_lower_has_no_return(test_type, alternative):
    split = replace(PLAN.split, alternative=alternative)
    readout = plan_on_gross_profit(compute_base_readout(), split=split, test_type=test_type)
    readout = set_returns(readout, gross_profit=(-2, -3, -1))
    assert assess_profitability(readout, {}).result.metric == "revenue"
