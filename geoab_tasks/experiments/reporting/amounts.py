"""Formats a readout's money, units and intervals."""

from geoab_tasks.experiments.analysis.results import Result
from geoab_tasks.formatting import (
    MISSING,
    format_change,
    format_money,
    format_number,
    format_percent,
)


def format_currency_unit(currency: str) -> str:
    return format_money(1, currency, 0) if currency else "unit"


def get_unit_name(metric: str) -> str:
    """Return the noun for one unit of a metric that is not money."""
    return "order" if metric == "orders" else f"unit of {metric}"


def format_interval(low: float | None, high: float | None) -> str:
    """Format the bounds of a lift; MISSING if there is none."""
    low_text = format_change(low)
    return MISSING if low_text == MISSING else f"{low_text} to {format_change(high)}"


def describe_interval(confidence_level: float, low: float, high: float) -> str:
    """Return, for example, "an 80% interval of +1.0% to +3.0%"."""
    level = f"{100 * confidence_level:g}%"
    return f"{'an' if level[0] == '8' else 'a'} {level} interval of {format_interval(low, high)}"


def format_cost_interval(result: Result, currency: str) -> str:
    low, high = result.cost_per_unit_low, result.cost_per_unit_high
    if high is None:
        return f"{format_money(low, currency)} or more"
    return format_money_interval(low, high, currency)


def format_return_interval(result: Result) -> str:
    return f"{format_number(result.iroas_low, 2)} to {format_number(result.iroas_high, 2)}"


def format_money_interval(
    low: float | None, high: float | None, currency: str, digits: int | None = None
) -> str:
    """Format as "€1 to €2", or as "1 to 2 SEK"."""
    low_currency = currency if len(currency) == 1 else ""
    return f"{format_money(low, low_currency, digits)} to {format_money(high, currency, digits)}"


def format_margin(margin: float | None) -> str:
    """Format a configured margin without rounding it: 40%, or 12.5%."""
    return MISSING if margin is None else f"{100 * margin:g}%"


def format_margin_interval(low: float, high: float | None) -> str:
    """Format the bounds of a break-even margin. `high` is None if it exceeds 100%."""
    return f"{format_percent(low, 0)} to {format_percent(high, 0) if high else 'over 100%'}"
