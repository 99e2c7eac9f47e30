"""`geoab init`"""

from typing import Annotated

import typer

from geoab_tasks.cli.options import MarketName

_CONFIG_HEADER = """\
# geoab's settings. `geoab check` validates them; docs/configuration.md lists them all.

# With no connections, an embedded Postgres in .geoab/ is both warehouse and results store.
# [connections]
# warehouse = "my_warehouse"  # ids of Airflow Connections
# results = "my_results"
"""
_MARKET_TEMPLATE = """
[markets.{name}]
timezone = "{timezone}"

# Inputs come from `geoab load`, unless you map them to your warehouse like this:
# [markets.{name}.sources.orders]
# table = "shop.orders"
# columns = {{ order_id = "id", location_id = "city_id", ordered_at = "created_at" }}

# Metrics besides orders and revenue. Define them before you load the orders:
# [markets.{name}.metrics]
# margin = {{ sum = "gross_margin", money = true }}
# new_customers = {{ first_orders = true }}
"""


def initialize_market(
    market: MarketName,
    timezone: Annotated[str, typer.Option(help="Its IANA time zone, such as Europe/Helsinki.")],
) -> None:
    """Write geoab.toml, or add a market to it."""
    from geoab_tasks.config import Market, get_home_directory, read_config
    from geoab_tasks.config.file import CONFIG_FILE_NAME, parse_settings
    from geoab_tasks.errors import ConfigError

    parse_settings(Market, {"name": market, "timezone": timezone}, key_prefix=("markets", market))
    path = get_home_directory() / CONFIG_FILE_NAME
    is_new = not path.exists()
    if not is_new and market in (markets := read_config().markets):
        if (configured_timezone := markets[market].get("timezone")) != timezone:
            raise ConfigError(
                f"{path} has markets.{market}.timezone={configured_timezone!r}, not "
                f"{timezone!r}. Edit the file to change it."
            )
        print(f"{path} already has the market {market}.")
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(
            (_CONFIG_HEADER if is_new else "")
            + _MARKET_TEMPLATE.format(name=market, timezone=timezone)
        )
    print(f"Added the market {market} to {path}. Next: geoab load KIND FILE --market {market}")
