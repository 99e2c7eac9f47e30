"""The `geoab load` command."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from geoab_tasks.cli.options import MarketName

_KIND_HELP = "locations, orders, daily-orders, spend, location-map, bookings or visits."


def _declare_format_option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Interpreting the file")


def load(
    kind: Annotated[str, typer.Argument(help=_KIND_HELP)],
    file: Annotated[
        Path,
        typer.Argument(
            exists=True, help="CSV, TSV (or .gz), Excel, Parquet, or a Parquet directory."
        ),
    ],
    market: MarketName,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TARGET=SOURCE",
            help="Map a column to the file's headers: amount=Sales, amount=Quantity*Price, "
            "location_id=City+State, ordered_at=Day+Time. Repeat as needed.",
        ),
    ] = None,
    extra: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Use only these as the groupings of locations, the categories of bookings or "
            "the features of visits.",
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove the market's earlier rows of this kind.")
    ] = False,
    id_prefix: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Prefix for each id, if two shops use the same ids."),
    ] = None,
    on_conflict: Annotated[
        Literal["replace", "add"] | None,
        _declare_format_option("Whether the file replaces stored orders or adds lines to them."),
    ] = None,
    ignore_column: Annotated[
        list[str] | None,
        _declare_format_option("Read the file as if it lacked this column.", metavar="HEADER"),
    ] = None,
    cancelled_status: Annotated[
        list[str] | None,
        _declare_format_option(
            "A status that means cancelled. Other unknown statuses are sales.", metavar="VALUE"
        ),
    ] = None,
    exchange_rate: Annotated[
        list[str] | None,
        _declare_format_option(
            "One unit's value in the market's currency.", metavar="CURRENCY=RATE"
        ),
    ] = None,
    channel: Annotated[str | None, _declare_format_option("The channel of all spend rows.")] = None,
    period: Annotated[
        Literal["day", "week", "week-ending", "month"] | None,
        _declare_format_option(
            "The days that a row of spend or daily orders covers. A date begins its `week`, or "
            "with `week-ending` ends it."
        ),
    ] = None,
    timezone: Annotated[
        str | None,
        _declare_format_option("The zone of times that have none. By default, the market's."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        _declare_format_option("The order of day, month and year."),
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, _declare_format_option("The decimal mark.")
    ] = None,
    repeats: Annotated[
        Literal["sum", "once"] | None,
        _declare_format_option("Whether rows that share a key are summed or are duplicates."),
    ] = None,
    encoding: Annotated[
        str, _declare_format_option("Such as cp1252, utf-16 or shift_jis.")
    ] = "utf-8",
    separator: Annotated[str | None, _declare_format_option("One character, or `tab`.")] = None,
    sheet: Annotated[str | None, _declare_format_option("The sheet of a workbook.")] = None,
    country: Annotated[
        str | None, _declare_format_option("The country for geocoding locations, such as FI.")
    ] = None,
) -> None:
    """Load a file into the embedded warehouse. Loading it twice changes nothing."""
    from geoab_tasks import loading
    from geoab_tasks.cli.terminal import show_progress
    from geoab_tasks.orchestration.standalone.home import open_home

    options = loading.LoadOptions(
        columns=_parse_pairs(column or [], "--column", "TARGET=SOURCE"),
        ignored_columns=tuple(ignore_column or ()),
        cancelled_statuses=tuple(cancelled_status or ()),
        exchange_rates=_parse_rates(exchange_rate or []),
        channel=channel,
        period=period,
        id_prefix=id_prefix,
        on_conflict=on_conflict,
        extras=tuple(extra) if extra else None,
        replace=replace,
        timezone=timezone,
        date_order=date_order,
        decimal=decimal,
        repeats=repeats,
        encoding=encoding,
        separator="\t" if separator in ("tab", r"\t") else separator,
        sheet=sheet,
        country=country,
    )
    with open_home() as home, show_progress(file.name) as report_progress:
        market_config = home.config.get_market(market)
        result = loading.load(
            home.store, market_config, kind, file, options, progress=report_progress
        )
    removed_text = f"{result.removed:,} removed, " if replace else ""
    print(
        f"Loaded {kind} into {market}: {removed_text}{result.added:,} added, {result.replaced:,} "
        f"replaced, {result.unchanged:,} unchanged, {result.refused:,} refused."
    )
    for note in result.notes:
        print(f"  {note}")


def _parse_pairs(pairs: list[str], option: str, metavar: str) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        if not value or key in mapping:
            raise typer.BadParameter(
                f"{pair!r}: expected {metavar}, with each key once.", param_hint=option
            )
        mapping[key] = value
    return mapping


def _parse_rates(pairs: list[str]) -> dict[str, float]:
    rates = {}
    for currency, rate in _parse_pairs(pairs, "--exchange-rate", "CURRENCY=RATE").items():
        try:
            rates[currency] = float(rate)
        except ValueError:
            message = f"{currency}={rate}: the rate must be a number, such as EUR=1.08."
            raise typer.BadParameter(message, param_hint="--exchange-rate") from None
    return rates
