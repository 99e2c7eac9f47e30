"""Options and values that several commands share."""

import getpass
import os
from typing import Annotated, Any

import typer

MarketName = Annotated[str, typer.Option("--market", help="The market's name in geoab.toml.")]


def create_date_option(help: str) -> Any:
    return typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help=help)


def get_author() -> str:
    """Return the operating system's user name, which amendments and withdrawals record."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's uid may have no passwd entry
        return f"uid {os.getuid()}"
