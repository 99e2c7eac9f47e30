"""`geoab experiment`"""

import datetime as dt
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geoab_tasks.choices import Alternative, EstimatorName, TestType
from geoab_tasks.cli.options import MarketName, create_date_option, get_author

if TYPE_CHECKING:
    pass

app = typer.Typer(help="Launch, amend, stop, list and pool geo experiments.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The experiment's name.")]


@app.command()
def launch(
    name: Name,
    market: MarketName,
    start: Annotated[
        dt.datetime | None,
        create_date_option(
            "The first day. A past one reads out an old test. By default, the file's first start."
        ),
    ] = None,
    days: Annotated[
        int | None, typer.Option(help="From the first start. By default, the design's length.")
    ] = None,
    design: Annotated[
        str | None, typer.Option(metavar="ID", help="The design that was signed off.")
    ] = None,
    arms: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="Your own split: location_id or a grouping, arm, and optionally cell and start.",
        ),
    ] = None,
    starts: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="With --design, its waves: location_id or a grouping, and start.",
        ),
    ] = None,
    group_by: Annotated[
        str | None,
        typer.Option(
            metavar="GROUPING",
            help="Refuse a split that divides one of these groups. By default, the design's.",
        ),
    ] = None,
    test_type: Annotated[
        TestType,
        typer.Option(
            "--type", help="In the test group the channel is new, gets more, or is switched off."
        ),
    ] = "hold-back",
    channel: Annotated[
        str | None, typer.Option(help="The channel whose spend counts. By default, all.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The verdict's metric: orders, revenue or a named one. By default, the design's.",
        ),
    ] = None,
    alternative: Annotated[
        Alternative | None,
        typer.Option(
            help="greater tests for a rise only, less for a fall. By default, the design's."
        ),
    ] = None,
    cooldown: Annotated[
        int, typer.Option(help="Days after the test on which late effects count to the return.")
    ] = 0,
    method: Annotated[
        EstimatorName,
        typer.Option(help="How the control predicts the test group."),
    ] = "weighted",
    force: Annotated[
        bool, typer.Option("--force", help="Launch a split that is not testable.")
    ] = False,
) -> None:
    """Freeze a split, its dates and its analysis plan permanently."""
    if (design is None) == (arms is None):
        raise typer.BadParameter("give one of --design ID and --arms FILE.")
    if starts and arms:
        raise typer.BadParameter("--starts is for --design; give the arms file a start column.")
    from geoab_tasks.experiments import launch
    from geoab_tasks.experiments.reporting.commands import describe_launch
    from geoab_tasks.orchestration.standalone.home import open_home

    request = launch.LaunchRequest(
        name=name,
        start=start.date() if start else None,
        starts_file=starts,
        days=days,
        metric=metric,
        alternative=alternative,
        group_by=group_by,
        cooldown_days=cooldown,
        channel=channel,
        test_type=test_type,
        method=method,
        force=force,
        author=get_author(),
    )
    with open_home() as home:
        settings = home.config.get_market(market)
        launched = launch.launch_experiment(
            request,
            arms or str(design),
            settings,
            today=settings.get_today(),
            store=home.store,
            warehouse=home.warehouse,
        )
    print(describe_launch(launched, market))


@app.command()
def amend(
    name: Name,
    market: MarketName,
    reason: Annotated[str, typer.Option(help="Why. It is kept, and shown in every report.")],
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LOCATION_ID:FROM:TO",
            help="Location-days that do not count; * is every location. May be repeated.",
        ),
    ] = None,
    extend_days: Annotated[int, typer.Option(help="Days to add to the test.")] = 0,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="A blocking diagnostic that is the campaign's effect."),
    ] = None,
) -> None:
    """Add to an experiment's plan permanently. Reports show the result with and without it."""
    from geoab_tasks.experiments.amendments import amend_experiment, parse_exclusion
    from geoab_tasks.experiments.reporting.commands import describe_amended_experiment
    from geoab_tasks.geo.design.experiment import Amendment
    from geoab_tasks.orchestration.standalone.home import open_home

    amendment = Amendment(
        reason=reason,
        author=get_author(),
        exclusions=tuple(map(parse_exclusion, exclude or ())),
        extend_days=extend_days,
        accepted_codes=tuple(accept or ()),
    )
    with open_home() as home:
        experiment = amend_experiment(
            home.store, home.config.get_market(market).name, name, amendment
        )
    print(describe_amended_experiment(experiment, market))


@app.command()
def stop(
    name: Name,
    market: MarketName,
    last_day: Annotated[
        dt.datetime | None, create_date_option("The last day on which it ran. By default, today.")
    ] = None,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="It never ran: free its locations, and read nothing.")
    ] = False,
    reason: Annotated[str | None, typer.Option(help="Kept with the record.")] = None,
) -> None:
    """End an experiment before its planned end. This cannot be undone."""
    if cancel and last_day:
        raise typer.BadParameter("an experiment that never ran has no --last-day.")
    from geoab_tasks.experiments import registry
    from geoab_tasks.experiments.reporting.commands import describe_stop
    from geoab_tasks.orchestration.standalone.home import open_home

    with open_home() as home:
        today = home.config.get_market(market).get_today()
        day = None if cancel else last_day.date() if last_day else today
        stopped = registry.stop_experiment(
            home.store, market, name, last_day=day, reason=reason, author=get_author()
        )
    print(describe_stop(stopped))


@app.command("list")
def list_experiments(
    market: Annotated[str | None, typer.Option(help="By default, every market.")] = None,
) -> None:
    """Show each experiment, with its latest lift and verdict."""
    import pandas as pd

    from geoab_tasks.experiments.overview import read_overview_rows
    from geoab_tasks.orchestration.standalone.home import open_home

    with open_home() as home:
        markets = map(home.config.get_market, [market] if market else home.config.markets)
        rows = [
            row
            for settings in markets
            for row in read_overview_rows(home.store, settings.name, settings.get_today())
        ]
    print(pd.DataFrame(rows).to_string(index=False) if rows else "No experiment has been launched.")


@app.command()
def pool(
    market: MarketName,
    channel: Annotated[str, typer.Option(help="The --channel of the tests' launches.")],
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, each metric.")
    ] = None,
) -> None:
    """Combine the final results of a channel's tests into one lift and one return."""
    from geoab_tasks.experiments.pooling import pool_metrics, read_channel_results
    from geoab_tasks.experiments.reporting.pooled import format_pool
    from geoab_tasks.orchestration.standalone.home import open_home

    with open_home() as home, home.store.connect() as connection:
        settings = home.config.get_market(market)
        results = read_channel_results(connection, settings.name)
    pools = pool_metrics(results, channel, metric, settings.geo.alpha)
    print("\n\n".join(format_pool(pooled, settings.readout.currency) for pooled in pools))
