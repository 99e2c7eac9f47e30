"""One row per experiment of a market: its state today, and its current result."""

import datetime as dt
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from geoab_tasks.config import Market
from geoab_tasks.experiments.analysis.profit import assess_profitability
from geoab_tasks.experiments.published import PublishedReadout, read_current_readouts
from geoab_tasks.experiments.reporting.amounts import format_interval, format_return_interval
from geoab_tasks.experiments.reporting.headline import build_headline
from geoab_tasks.formatting import format_count
from geoab_tasks.geo.design.experiment import Experiment
from geoab_tasks.geo.pipeline.launched import read_experiments


@dataclass(frozen=True)
class ExperimentRow:
    """Figures are None or empty without a readout, and if the verdict is withheld."""

    experiment: Experiment
    state: str
    days_left: int | None  # of the state, today included; None if the state is permanent
    tone: str = "quiet"
    verdict: str = ""
    headline: str = ""
    break_even: str = ""
    lift: float | None = None
    lift_interval: str = ""
    iroas: float | None = None
    iroas_interval: str = ""
    iroas_metric: str = ""
    is_provisional: bool = False
    is_outdated: bool = False

    @property
    def name(self) -> str:
        return self.experiment.name

    @property
    def remaining(self) -> str:
        if self.days_left is None:
            return ""
        days = format_count(self.days_left, "day")
        return f"starts in {days}" if self.state == "Planned" else f"{days} left"


def list_experiments(connection: Connection, market: Market, today: dt.date) -> list[ExperimentRow]:
    """Return every launched experiment, the latest start first."""
    experiments = read_experiments(connection, market.name)
    readouts = read_current_readouts(connection, market.name, experiments)
    return [
        build_row(experiment, readouts.get(experiment.name), market, today)
        for experiment in experiments
    ]


def build_row(
    experiment: Experiment, published: PublishedReadout | None, market: Market, today: dt.date
) -> ExperimentRow:
    state = experiment.get_state(today)
    days_left_by_state = {
        "planned": (experiment.start - today).days,
        "running": (experiment.end - today).days + 1,
        "cooldown": (experiment.final_day - today).days + 1,
    }
    row = ExperimentRow(experiment, state.capitalize(), days_left_by_state.get(state))
    if published is None:
        return row if state in ("planned", "cancelled") else replace(row, verdict="No readout yet")
    readout, main = published.readout, published.readout.main
    profitability = assess_profitability(readout, market.readout.margins)
    headline = build_headline(readout, profitability, market.readout.currency)
    if profitability:
        result = profitability.result
        interval = format_return_interval(result)
        row = replace(row, iroas=result.iroas, iroas_interval=interval, iroas_metric=result.metric)
    return replace(
        row,
        tone=headline.tone,
        verdict=headline.label,
        headline=headline.text,
        break_even=headline.break_even_label,
        lift=None if main.is_withheld else main.lift,
        lift_interval="" if main.is_withheld else format_interval(main.lift_low, main.lift_high),
        is_provisional=not readout.is_final,
        is_outdated=published.is_outdated(experiment),
    )
