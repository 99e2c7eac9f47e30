"""The few figures that head an experiment's section, each with its interval."""

from typing import NamedTuple

from geoab_tasks.experiments.analysis.profit import Profitability
from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.analysis.results import Result
from geoab_tasks.experiments.reporting.amounts import (
    format_cost_interval,
    format_interval,
    format_margin,
    format_margin_interval,
    format_money_interval,
    format_return_interval,
    get_unit_name,
)
from geoab_tasks.formatting import (
    add_currency,
    format_change,
    format_compact,
    format_money,
    format_number,
    format_percent,
)

_MAX_VALUE_CHARACTERS = 12


class KeyFigure(NamedTuple):
    value: str
    label: str
    note: str  # the interval, or else how the value is derived


def list_key_figures(
    readout: Readout, profitability: Profitability | None, currency: str
) -> list[KeyFigure]:
    """Return the effect, and then the money from spend to profit. Empty if it is withheld."""
    main, results = readout.main, readout.featured_results
    if main.is_withheld:
        return []
    if profitability and profitability.result not in results:
        results.append(profitability.result)
    # In a go-dark test the changes are expected to be negative, so they are not "extra".
    is_go_dark = readout.experiment.test_type == "go-dark"
    prefix = "Change in" if is_go_dark else "Extra"

    def build_total(result: Result) -> KeyFigure:
        bounds = result.total_incremental_low, result.total_incremental_high
        label, unit = f"{prefix} {result.metric}", currency * result.is_money
        figure = _build_total(label, unit, result.total_incremental, *bounds)
        return figure._replace(note=figure.note + "\nwith the cooldown" * readout.has_cooldown)

    note = format_interval(main.lift_low, main.lift_high)
    note += "\nduring the test" * readout.has_cooldown
    figures = [KeyFigure(format_change(main.lift), f"Lift in {main.metric}", note)]
    figures += map(build_total, results)
    if (spend := main.incremental_spend) is not None:
        is_new = readout.experiment.test_type == "hold-back" and all(
            diagnostic.code != "spend_before_start" for diagnostic in readout.diagnostics
        )
        note = "as recorded" if is_new else "against the usual spend"
        if main.uncounted_spend:
            all_spend = format_money(spend + main.uncounted_spend, currency, 0)
            note = f"on the days that count;\n{all_spend} on all days"
        figures.append(KeyFigure(_format_total(spend, currency), f"{prefix} spend", note))
    returns = (build_return_figure(result, currency) for result in results)
    figures += filter(None, returns)
    return figures + (_list_profit_figures(profitability, currency) if profitability else [])


def build_return_figure(result: Result, currency: str) -> KeyFigure | None:
    """Return the return on money, or the cost of a counted unit. None if it is unknown."""
    if result.is_money and result.iroas is not None:
        label = "Return (iROAS)" if result.metric == "revenue" else f"Return in {result.metric}"
        return KeyFigure(format_number(result.iroas, 2), label, format_return_interval(result))
    if result.cost_per_unit:
        label = f"Cost per extra {get_unit_name(result.metric)}"
        interval = format_cost_interval(result, currency)
        return KeyFigure(format_money(result.cost_per_unit, currency), label, interval)
    return None


def _list_profit_figures(profitability: Profitability, currency: str) -> list[KeyFigure]:
    if profitability.profit is None:
        if profitability.break_even_margin is None:
            return [KeyFigure("1.00 or more", "Break-even return", "at any margin")]
        margin, low, high = profitability.break_even_margin
        interval = format_margin_interval(low, high)
        return [KeyFigure(format_percent(margin, 0), "Break-even margin", interval)]
    metric = profitability.result.metric
    basis = (
        f"at a margin of {format_margin(profitability.margin)}"
        if metric == "revenue"
        else f"with {metric} as profit"
    )
    label = "Profit from switching off" if profitability.spend < 0 else "Profit after ad spend"
    profit = _build_total(label, currency, *profitability.profit)
    if profitability.result.uncounted_spend:
        amount = format_money(profitability.profit_after_all_spend, currency, 0)
        profit = profit._replace(note=f"{profit.note}\n{amount} with all days' spend")
    break_even_return = format_number(profitability.break_even_return, 2)
    return [KeyFigure(break_even_return, "Break-even return", basis), profit]


def _build_total(label: str, currency: str, total: float, low: float, high: float) -> KeyFigure:
    interval = format_money_interval(low, high, currency, 0)
    return KeyFigure(_format_total(total, currency), label, interval)


def _format_total(value: float, currency: str) -> str:
    text = format_money(value, currency, 0)
    is_too_long = len(text) > _MAX_VALUE_CHARACTERS
    return add_currency(format_compact(round(value)), currency) if is_too_long else text
