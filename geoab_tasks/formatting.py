"""Formats numbers, dates and lists for messages and reports. Every layer may import it."""

import datetime as dt
import math
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

MISSING = "–"


def _handle_missing(formatter: Callable[..., str]) -> Callable[..., str]:
    """Make `formatter` return MISSING for a null or infinite value."""

    @wraps(formatter)
    def format_value(value: Any, *args: Any, **kwargs: Any) -> str:
        import pandas as pd  # deferred: `geoab --help` and DAG parsing import this module

        if pd.isna(value) or value in (math.inf, -math.inf):
            return MISSING
        return formatter(value, *args, **kwargs)

    return format_value


@_handle_missing
def format_number(value: float, digits: int = 0, *, signed: bool = False) -> str:
    """Format as 12,345.6, with U+2212 as minus. A value that rounds to zero has no sign."""
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z,.{digits}f}".replace("-", "−")


@_handle_missing
def format_percent(value: float, digits: int = 1, *, signed: bool = False) -> str:
    """Format 0.123 as 12.3%."""
    return format_number(100 * value, digits, signed=signed) + "%"


@_handle_missing
def format_change(value: float, digits: int = 1) -> str:
    """Format 0.123 as +12.3%."""
    return format_percent(value, digits, signed=True)


@_handle_missing
def format_decimal(value: float) -> str:
    """Format with three significant digits, or all integer digits: 0.0123, 1.23, 12,345."""
    magnitude = math.floor(math.log10(abs(value))) if value else 2
    return format_number(value, max(0, 2 - magnitude))


@_handle_missing
def format_compact(value: float) -> str:
    """Format an axis tick: 0.25, 1,200, 35k, 1.2M."""
    for threshold, unit, suffix in ((1e9, 1e9, "bn"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if abs(value) >= threshold:
            return format_compact(value / unit) + suffix
    return f"{value:z,.4g}".replace("-", "−")


@_handle_missing
def format_money(value: float, currency: str, digits: int | None = None) -> str:
    """Format as €2.90 or 290 SEK. By default, only an amount below 100 has decimals."""
    digits = (2 if abs(value) < 100 else 0) if digits is None else digits
    return add_currency(format_number(value, digits), currency)


@_handle_missing
def format_estimate(value: float, currency: str = "") -> str:
    """Format a rounded forecast: €2,900,000, €85, €4.20, or 4.2."""
    rounded = round_estimate(value)
    digits = 0 if abs(rounded) >= 10 or not rounded else 2 if currency or abs(rounded) < 1 else 1
    return add_currency(format_number(rounded, digits), currency)


def round_estimate(value: float) -> float:
    """Round to two significant digits, because a forecast can miss by a tenth or more."""
    return float(f"{value:.2g}")


def add_currency(amount: str, currency: str) -> str:
    """Put a one-character `currency` before the formatted `amount`, and a longer one after it."""
    if len(currency) != 1:
        return f"{amount} {currency}".rstrip()
    return amount.replace("−", f"−{currency}") if "−" in amount else currency + amount


@_handle_missing
def format_p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else format_number(value, 3 if value < 0.2 else 2)


@_handle_missing
def format_day(value: dt.date) -> str:
    """Format as 5 Jan 2026."""
    return f"{value.day} {value:%b %Y}"


@_handle_missing
def format_timestamp(value: dt.date) -> str:
    """Format a date, followed by its time and time zone if it is a datetime."""
    time = f", {value:%H:%M %Z}".rstrip() if isinstance(value, dt.datetime) else ""
    return format_day(value) + time


@_handle_missing
def format_text(value: object) -> str:
    return str(value)


def format_count(value: int, noun: str, plural: str | None = None) -> str:
    """Format as "1 location" or "1,200 locations". `plural` defaults to `noun` + "s"."""
    return f"{format_number(value)} {noun if value == 1 else plural or noun + 's'}"


def format_list(items: Iterable[object], max_items: int = 5, *, keep_order: bool = False) -> str:
    """Join the first `max_items`, sorted unless `keep_order`: "a, b and 3 more"."""
    texts = [str(item) for item in items]
    if not keep_order:
        texts.sort()
    remainder = f" and {len(texts) - max_items:,} more" if len(texts) > max_items else ""
    return ", ".join(texts[:max_items]) + remainder


def _index_by_style(*formatters: Callable[..., str]) -> dict[str, Callable[..., str]]:
    return {formatter.__name__.removeprefix("format_"): formatter for formatter in formatters}


# Keyed by style name: a filter in templates, and an argument of charts and tables.
NUMBER_FORMATTERS = _index_by_style(
    format_number,
    format_percent,
    format_change,
    format_decimal,
    format_compact,
    format_money,
    format_estimate,
    format_p_value,
)
FORMATTERS = NUMBER_FORMATTERS | _index_by_style(
    format_day, format_timestamp, format_text, format_count
)
