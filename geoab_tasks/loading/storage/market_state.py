"""Reads and writes the state that loads share: currency, extra columns and location areas."""

from sqlalchemy import Connection, text

from geoab_tasks.config import Market
from geoab_tasks.config.inputs import INPUTS
from geoab_tasks.errors import DataError
from geoab_tasks.loading.headers import normalize_header
from geoab_tasks.loading.locations.names import LocationAreas, describe_ambiguous_names
from geoab_tasks.loading.options import LoadOptions
from geoab_tasks.loading.parsing.currencies import format_rate_option, merge_currencies
from geoab_tasks.loading.parsing.weeks import StoredPeriod
from geoab_tasks.loading.rows import MarketState, Rows
from geoab_tasks.warehouse.statements import load_sql


def load_market_state(connection: Connection, market: Market, input_name: str) -> MarketState:
    """Return the state that earlier loads of `input_name` left in `market`."""
    parameters = {"market": market.name, "input": input_name}
    extras = connection.execute(load_sql("loading/select_extra_columns"), parameters).all()
    query = text("select date, period_days from source.daily_orders where market = :market limit 1")
    daily_row = connection.execute(query, parameters).first()
    return MarketState(
        metrics=market.metrics,
        stored_period=StoredPeriod(*daily_row) if daily_row else None,
        max_bad_row_share=market.validation.max_bad_row_share,
        extra_columns={row.name: row.left_out_because for row in extras},
        chosen_extras={row.name for row in extras if row.is_chosen},
        list_locations=lambda: connection.scalars(
            load_sql("loading/select_location_ids"), parameters
        ).all(),
    )


def save_extra_columns(
    connection: Connection,
    market: str,
    input_name: str,
    rows: Rows,
    state: MarketState,
    options: LoadOptions,
) -> None:
    """Store each extra column's exclusion reason, and whether --extra selected it."""
    reasons, chosen_names = dict(rows.extra_columns), state.chosen_extras
    if options.extras is not None:
        reasons = dict.fromkeys(state.extra_columns, "not named by --extra") | reasons
        chosen_names = rows.categories
    for name, reason in reasons.items():
        parameters = {"market": market, "input": input_name, "name": name, "reason": reason}
        connection.execute(
            load_sql("loading/upsert_extra_column"),
            parameters | {"is_chosen": name in chosen_names},
        )


def save_currency(
    connection: Connection, market: str, input_name: str, currency: str | None
) -> None:
    """Store `currency`. Raises DataError if the market has amounts in another one."""
    if currency is None:
        return
    query = text("select input, currency from source.currencies where market = :market order by 1")
    for row in connection.execute(query, {"market": market}).all():
        if (merged := merge_currencies(currency, row.currency)) is None:
            raise DataError(
                f"The file's amounts are in {currency}, but the {INPUTS[row.input].kind} of market "
                f"{market} are in {row.currency}. A market has one currency: add "
                f"{format_rate_option(currency)}, where RATE is the value of one unit in "
                f"{row.currency}, or load the file into another market."
            )
        if row.input == input_name:
            currency = merged
    parameters = {"market": market, "input": input_name, "currency": currency}
    connection.execute(load_sql("loading/upsert_currency"), parameters)


def save_location_areas(
    connection: Connection, market: str, input_name: str, areas: LocationAreas | None
) -> None:
    """Store `areas`. Raises DataError if an earlier file had one of the names in another area."""
    if areas is None or not areas.by_location_id:
        return
    parameters = {
        "market": market,
        "input": input_name,
        "area_column": normalize_header(areas.area_header),
        "location_ids": list(areas.by_location_id),
        "areas": list(areas.by_location_id.values()),
    }
    if ambiguous_names := connection.scalars(
        load_sql("loading/insert_location_areas"), parameters
    ).all():
        message = describe_ambiguous_names(
            areas.name_headers, areas.area_header, list(ambiguous_names)
        )
        raise DataError(
            f"With an earlier file, {message}\nAfter changing location_id, load the earlier files "
            "again too, the first with --replace."
        )
