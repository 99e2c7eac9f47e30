"""`geoab withdraw`"""

from typing import Annotated

import typer

from geoab_tasks.choices import Pipeline
from geoab_tasks.cli.options import MarketName, get_author


def withdraw_run(
    pipeline: Annotated[Pipeline, typer.Argument()],
    market: MarketName,
    as_of: Annotated[
        str, typer.Option(help="The run's date. For the site, add a time to select a single run.")
    ],
    reason: Annotated[str, typer.Option(help="The reason, which is stored with your user name.")],
) -> None:
    """Remove a published run from the current_* views. Its rows are kept."""
    from geoab_tasks.formatting import format_count
    from geoab_tasks.orchestration.standalone.home import open_home
    from geoab_tasks.runs.withdrawal import withdraw_runs

    with open_home() as home:
        market_settings = home.config.get_market(market)
        run_count = withdraw_runs(
            home.store, pipeline, market_settings, as_of, author=get_author(), reason=reason
        )
    print(f"Withdrew {format_count(run_count, f'{pipeline} run')} of {market} as of {as_of}.")
