"""`geoab export`"""

import datetime as dt
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geoab_tasks.cli.options import MarketName, create_date_option
from geoab_tasks.experiments.exports.option_values import (
    DEFAULT_RADIUS_KM,
    CalibrationFormat,
    LocationType,
    ModelPeriod,
)

if TYPE_CHECKING:
    from geoab_tasks.experiments.exports.splits import ExportRequest

app = typer.Typer(help="Write files for ad platforms and other tools.", no_args_is_help=True)

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="The file to write. By default, one under exports/."),
]
Experiment = Annotated[str | None, typer.Option(metavar="NAME", help="A launched experiment.")]
Design = Annotated[str | None, typer.Option(metavar="ID", help="Or a design, before its launch.")]
Cell = Annotated[int | None, typer.Option(help="The test cell, if there are several.")]
LocationTypeOption = Annotated[
    LocationType | None,
    typer.Option(help="What the locations are; a state is an area. Default: inferred."),
]


@app.command()
def google(
    market: MarketName,
    experiment: Experiment = None,
    design: Design = None,
    cell: Cell = None,
    campaign: Annotated[
        str | None,
        typer.Option(
            help="Its exact name in Google Ads. By default, the experiment's. Required for go-dark."
        ),
    ] = None,
    geotargets: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="Google's geotargets CSV, to match by name. By default, exports.geotargets.",
        ),
    ] = None,
    country: Annotated[str | None, typer.Option(help="Where to match, such as FI.")] = None,
    location_type: LocationTypeOption = None,
    output: Output = None,
) -> None:
    """A campaign's targeted and excluded locations, as CSV for Google Ads Editor."""
    from geoab_tasks.experiments.exports.splits import ExportRequest

    request = ExportRequest("google", cell, campaign, geotargets, country, location_type)
    _export_split(request, market, experiment, design, output)


@app.command()
def meta(
    market: MarketName,
    experiment: Experiment = None,
    design: Design = None,
    cell: Cell = None,
    radius_km: Annotated[
        int, typer.Option(help="The largest circle. Near the other arm they are smaller.")
    ] = DEFAULT_RADIUS_KM,
    country: Annotated[
        str | None, typer.Option(help="For a go-dark test: where the ads go on, such as FI.")
    ] = None,
    location_type: LocationTypeOption = None,
    output: Output = None,
) -> None:
    """An ad set's locations, as targeting JSON for Meta."""
    from geoab_tasks.experiments.exports.splits import ExportRequest

    request = ExportRequest(
        "meta", cell, country=country, location_type=location_type, radius_km=radius_km
    )
    _export_split(request, market, experiment, design, output)


@app.command()
def csv(
    market: MarketName, experiment: Experiment = None, design: Design = None, output: Output = None
) -> None:
    """Each location with its arm, cell and start, as CSV."""
    from geoab_tasks.experiments.exports.splits import ExportRequest

    _export_split(ExportRequest("csv"), market, experiment, design, output)


@app.command()
def geojson(
    market: MarketName, experiment: Experiment = None, design: Design = None, output: Output = None
) -> None:
    """Each location with its arm, cell and start, as GeoJSON."""
    from geoab_tasks.experiments.exports.splits import ExportRequest

    _export_split(ExportRequest("geojson"), market, experiment, design, output)


@app.command()
def calibration(
    market: MarketName,
    file_format: Annotated[
        CalibrationFormat, typer.Option("--format", help="The tool that is to read the file.")
    ] = "plain",
    metric: Annotated[
        str | None,
        typer.Option(help="What the model explains. For a tool, revenue by default; else all."),
    ] = None,
    period: Annotated[
        ModelPeriod | None,
        typer.Option(help="For pymc-marketing: the period of the model's rows. Default: week."),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="A channel's or the metric's name in the model."),
    ] = None,
    output: Output = None,
) -> None:
    """Every experiment's change in spend and iROAS, as CSV for a media-mix model."""
    if period and file_format != "pymc-marketing":
        raise typer.BadParameter("--period is only for --format pymc-marketing.")
    if rename and file_format == "plain":
        raise typer.BadParameter("--rename needs the --format of a tool.")
    new_names = dict(map(_parse_rename, rename or []))
    from geoab_tasks.experiments.exports.calibration.models import export_model_calibration
    from geoab_tasks.experiments.exports.calibration.summary import export_calibration
    from geoab_tasks.orchestration.standalone.home import open_home

    with open_home() as home:
        settings = home.config.get_market(market)
        if file_format == "plain":
            path = output or _build_output_path(settings.name, "calibration.csv")
            result = export_calibration(home.store, market, path, metric=metric)
        else:
            result = export_model_calibration(
                settings,
                output or _build_output_path(settings.name, "calibration", f"{file_format}.csv"),
                file_format,
                store=home.store,
                warehouse=home.warehouse,
                metric=metric,
                period=period or "week",
                new_names=new_names,
            )
    print(result.text)


@app.command()
def segments(
    market: MarketName,
    segment: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Only this segment; `none` for no segment. Repeatable."),
    ] = None,
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this tier: top, high, medium or low. Repeatable."),
    ] = None,
    at_risk: Annotated[
        bool, typer.Option("--at-risk", help="Only valuable customers who are lapsing.")
    ] = False,
    output: Output = None,
) -> None:
    """Each customer's current segment and value scores, as CSV for a CRM."""
    from geoab_tasks.experiments.exports.tables import CustomerFilter, export_segments
    from geoab_tasks.orchestration.standalone.home import open_home

    customer_filter = CustomerFilter(tuple(segment or ()), tuple(tier or ()), at_risk)
    with open_home() as home:
        settings = home.config.get_market(market)
        path = output or _build_output_path(settings.name, customer_filter.file_name)
        print(export_segments(home.store, market, path, customer_filter).text)


@app.command()
def table(
    name: Annotated[str, typer.Argument(help="Such as current_experiment_results.")],
    market: MarketName,
    as_of: Annotated[
        dt.datetime | None,
        create_date_option("Only this date's rows."),
    ] = None,
    output: Output = None,
) -> None:
    """The market's rows of any published table or view, as Parquet, or as CSV to a .csv file."""
    from geoab_tasks.experiments.exports.tables import export_table
    from geoab_tasks.orchestration.standalone.home import open_home

    name, day = name.removeprefix("geoab."), as_of.date() if as_of else None
    with open_home() as home:
        path = output or _build_output_path(
            home.config.get_market(market).name, day, f"{name}.parquet"
        )
        print(export_table(home.store, market, name, path, as_of=day).text)


def _export_split(
    request: "ExportRequest",
    market: str,
    experiment: str | None,
    design: str | None,
    output: Path | None,
) -> None:
    if (experiment is None) == (design is None):
        raise typer.BadParameter("give one of --experiment NAME and --design ID.")
    from geoab_tasks.experiments.exports.splits import export_split
    from geoab_tasks.experiments.exports.targeting import (
        read_design_targeting,
        read_experiment_targeting,
    )
    from geoab_tasks.orchestration.standalone.home import open_home

    with open_home() as home:
        settings = home.config.get_market(market)
        read_targeting = read_design_targeting if experiment is None else read_experiment_targeting
        targeting = read_targeting(home.store, market, experiment or design or "")
        path = output or _build_output_path(market, targeting.name, request.file_name)
        result = export_split(
            request,
            targeting,
            settings,
            path,
            store=home.store,
            get_warehouse=lambda: home.warehouse,
        )
    print(result.text)


def _parse_rename(argument: str) -> tuple[str, str]:
    old_name, _, new_name = map(str.strip, argument.rpartition("="))
    if not (old_name and new_name):
        raise typer.BadParameter(f"--rename is {argument!r}; expected OLD=NEW, such as TV=tv_S.")
    return old_name, new_name


def _build_output_path(*parts: object) -> Path:
    from geoab_tasks.config import get_home_directory

    return get_home_directory() / "exports" / "-".join(str(part) for part in parts if part)
