"""The `geoab segments` commands, which manage reference models."""

import datetime as dt
from typing import Annotated

import typer

from geoab_tasks.cli.options import MarketName, create_date_option

app = typer.Typer(help="Choose the run whose segment ids all runs keep.", no_args_is_help=True)


@app.command("pin")
def pin_run(
    market: MarketName,
    as_of: Annotated[dt.datetime, create_date_option("A published run.")],
) -> None:
    """Make a run the market's reference. Published runs change only if you run them again."""
    from geoab_tasks.orchestration.standalone.home import open_home
    from geoab_tasks.segments.pipeline.references import pin_reference

    with open_home() as home:
        pin_reference(home.store, home.config.get_market(market).name, as_of.date())
    print(f"Runs of {market} with the same features now keep the ids of {as_of:%Y-%m-%d}.")


@app.command("references")
def print_references(market: MarketName) -> None:
    """List the market's reference models, oldest first."""
    from geoab_tasks.orchestration.standalone.home import open_home
    from geoab_tasks.segments.pipeline.references import list_references

    with open_home() as home:
        rows = list_references(home.store, home.config.get_market(market).name)
    for row in rows:
        print(f"{row.as_of}: {row.k} segments, features {row.signature} ({row.reason})")
    if not rows:
        print(f"{market} has no reference yet. Its first published run will become the reference.")
