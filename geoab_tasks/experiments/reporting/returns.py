"""The sentences about a readout's spend, return and profit."""

from geoab_tasks.experiments.analysis.profit import Profitability
from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.reporting.amounts import (
    format_cost_interval,
    format_currency_unit,
    format_margin,
    format_margin_interval,
    format_money_interval,
    get_unit_name,
)
from geoab_tasks.formatting import format_decimal, format_money, format_percent


def describe_return(readout: Readout, currency: str) -> str:
    """Describe the spend, and what it brought of the featured results. Empty if it is unknown."""
    spend = readout.main.incremental_spend
    if spend is None:
        return ""
    results = {result.is_money: result for result in readout.featured_results}
    money, count = results.get(True), results.get(False)
    unit, parts = format_currency_unit(currency) + " of the usual spend" * (spend < 0), []
    if money and money.iroas is not None:
        interval = format_money_interval(money.iroas_low, money.iroas_high, currency)
        iroas = format_money(money.iroas, currency)
        parts.append(f"each {unit} brought {iroas} of {money.metric} ({interval})")
    elif count:
        iroas, low, high = map(format_decimal, (count.iroas, count.iroas_low, count.iroas_high))
        parts.append(f"each {unit} brought {iroas} {count.metric} ({low} to {high})")
    if count and count.cost_per_unit:
        cost = format_money(count.cost_per_unit, currency)
        interval = format_cost_interval(count, currency)
        parts.append(f"an extra {get_unit_name(count.metric)} cost {cost} ({interval})")
    changed = f"Spend {'rose' if spend > 0 else 'fell'} by {format_money(abs(spend), currency, 0)}"
    changed += " on the days that count." if readout.main.uncounted_spend else "."
    returns = "with the cooldown, " * readout.has_cooldown + ", and ".join(parts)
    return f"{changed} {returns[0].upper()}{returns[1:]}."


def describe_profit(readout: Readout, profitability: Profitability, currency: str) -> str:
    """Describe the change in profit or, without a margin, what can be said of break-even."""
    sentences = []
    if profitability.result not in readout.featured_results:
        interval = format_money_interval(
            profitability.iroas_low, profitability.iroas_high, currency
        )
        sentences.append(
            f"Each {format_currency_unit(currency)} of spend brought "
            f"{format_money(profitability.iroas, currency)} of {profitability.result.metric} "
            f"({interval})."
        )
    if profitability.profit is None:
        sentences.append(_describe_without_margin(readout, profitability))
        return " ".join(sentences + _describe_uncounted_spend(profitability, currency))
    profit, low, high = profitability.profit
    metric = profitability.result.metric
    basis = (
        f"At a margin of {format_margin(profitability.margin)}"
        if metric == "revenue"
        else f"With {metric} as profit"
    )
    subject = (
        "the profit from switching off" if profitability.spend < 0 else "profit after ad spend"
    )
    sentences.append(
        f"{basis}, the break-even return is "
        f"{format_money(profitability.break_even_return, currency)}, and {subject} is "
        f"{'so far ' * (not readout.is_final)}{format_money(profit, currency, 0)} "
        f"({format_money_interval(low, high, currency, 0)})."
    )
    if low <= 0 <= high:
        sentences.append("That interval holds both a gain and a loss.")
    elif readout.main.verdict == "inconclusive" and profitability.outcome == "above":
        sentences.append(f"That is no verdict: the planned metric is {readout.main.metric}.")
    return " ".join(sentences + _describe_uncounted_spend(profitability, currency))


def _describe_uncounted_spend(profitability: Profitability, currency: str) -> list[str]:
    """Those days may be closures, which have no sales, or may lack data, so both are stated."""
    if not (uncounted := profitability.result.uncounted_spend):
        return []
    outcome = f"the return is {format_money(profitability.iroas_of_all_spend, currency)}"
    if (profit := profitability.profit_after_all_spend) is not None:
        outcome += f", and profit {format_money(profit, currency, 0)}"
    return [
        f"Another {format_money(abs(uncounted), currency, 0)} was "
        f"{'spent' if uncounted > 0 else 'saved'} on days whose sales do not count. "
        f"If it changed no sales, {outcome}."
    ]


def _describe_without_margin(readout: Readout, profitability: Profitability) -> str:
    if margins := profitability.break_even_margin:
        margin, low, high = margins
        metric = profitability.result.metric
        cause = (
            "No margin is set" if metric == "revenue" else f"No setting names {metric} as profit"
        )
        return (
            f"{cause}, so profit is unknown. The spend breaks even "
            f"{'so far ' * (not readout.is_final)}if {format_percent(margin, 0)} of {metric} is "
            f"profit ({format_margin_interval(low, high)})."
        )
    lead = "The return is" if readout.is_final else "So far the return is"
    probably = "probably " * (profitability.outcome == "probably_below")
    return f"{lead} {probably}less than the spend, which is below break-even at any margin."
