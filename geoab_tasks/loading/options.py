"""The options of a load."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
Repeats = Literal["sum", "once"]
Period = Literal["day", "week", "week-ending", "month"]
OnConflict = Literal["replace", "add"]


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """The options of `geoab load`. A repeatable option has a plural name.

    Attributes:
        columns: Target column to source expression, such as {"amount": "Quantity*Price"}.
        extras: Headers of the only extra columns to use. None selects them automatically.
        ignored_columns: Headers to treat as absent.
        timezone: IANA zone of timestamps that have none. Defaults to the market's zone.
        date_order: Order of day, month and year. Required if several orders fit.
        decimal: Decimal mark. Required if both marks fit.
        repeats: Whether rows that share a key are summed, or are duplicates that count once.
        cancelled_statuses: Statuses that mean cancelled. If set, other unknown ones are sales.
        exchange_rates: Currency code or symbol to the value of one unit in the market's currency.
        channel: Channel of all rows of a spend file.
        period: Date range that one row of spend or daily orders covers.
        id_prefix: Prefix for each order, booking or visit id, which is stored as "prefix:id".
        on_conflict: Whether a stored order with the same id is replaced or gets more lines.
        encoding: Python codec of a text file.
        separator: Field separator of a text file. Defaults to the one in the header.
        sheet: Workbook sheet. Defaults to the one with the most expected headers.
        country: Country name or ISO code for geocoding rows that have no country.
        replace: Whether to first delete the market's stored rows of this kind.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    extras: tuple[str, ...] | None = None
    ignored_columns: tuple[str, ...] = ()
    timezone: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    repeats: Repeats | None = None
    cancelled_statuses: tuple[str, ...] = ()
    exchange_rates: Mapping[str, float] = field(default_factory=dict)
    channel: str | None = None
    period: Period | None = None
    id_prefix: str | None = None
    on_conflict: OnConflict | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    sheet: str | None = None
    country: str | None = None
    replace: bool = False
