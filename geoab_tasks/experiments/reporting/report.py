"""The content of one experiment's section, in a run's report and on the experiment's page."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import pandas as pd
from markupsafe import Markup

from geoab_tasks.config import Market
from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.analysis.sequential import compute_interim_alpha
from geoab_tasks.experiments.pooling import ChannelPool
from geoab_tasks.experiments.reporting.amounts import format_interval
from geoab_tasks.experiments.reporting.commands import EFFECT_NAMES
from geoab_tasks.experiments.reporting.history import HistoryEvent
from geoab_tasks.experiments.reporting.key_figures import (
    KeyFigure,
    build_return_figure,
    list_key_figures,
)
from geoab_tasks.experiments.reporting.pooled import build_test_frame, describe_pool
from geoab_tasks.experiments.reporting.summary import (
    ReadoutSummary,
    is_significant,
    summarize_readout,
)
from geoab_tasks.formatting import MISSING, format_money
from geoab_tasks.geo.design.experiment import Experiment


@dataclass(frozen=True, eq=False)
class PlanSection:
    """The frozen plan, which an experiment has before any readout."""

    experiment: Experiment
    locations: pd.DataFrame
    currency: str

    @property
    def effect_name(self) -> str:
        return EFFECT_NAMES[self.experiment.split.alternative]

    @property
    def interim_alpha(self) -> float:
        return compute_interim_alpha(self.experiment)

    @property
    def estimator_weights(self) -> list[tuple[str, float]]:
        """The largest first, without those that round to 0%."""
        weights = self.experiment.split.estimator_weights.items()
        return sorted((item for item in weights if item[1] >= 0.005), key=lambda item: -item[1])


@dataclass(frozen=True, eq=False)
class ExperimentSection:
    readout: Readout
    summary: ReadoutSummary
    key_figures: list[KeyFigure]
    charts: dict[str, Markup]
    segments: pd.DataFrame
    metrics: pd.DataFrame
    cells: pd.DataFrame
    location_lifts: pd.DataFrame
    waves: pd.DataFrame
    pooled_tests: pd.DataFrame
    pooled_sentences: list[str]
    currency: str

    @property
    def confidence(self) -> str:
        return f"{100 * self.readout.experiment.split.confidence_level:g}%"

    @property
    def effect_name(self) -> str:
        return EFFECT_NAMES[self.readout.experiment.split.alternative]


@dataclass(frozen=True, eq=False)
class ReportEntry:
    """One experiment in a run's report."""

    section: ExperimentSection
    plan: PlanSection
    amendments: list[HistoryEvent]
    revisions: pd.DataFrame  # the final ones


def build_section(
    readout: Readout,
    market: Market,
    *,
    basis: dict[str, str],
    charts: Mapping[str, str],
    pool: ChannelPool | None,
) -> ExperimentSection:
    """`charts` is the SVG from `figures.draw_charts`, and `basis` is as in `summarize_readout`."""
    currency, margins = market.readout.currency, market.readout.margins
    summary = summarize_readout(
        readout, market=market.name, currency=currency, basis=basis, margins=margins
    )
    location_lifts = build_location_lift_frame(readout)
    return ExperimentSection(
        readout=readout,
        summary=summary,
        key_figures=list_key_figures(readout, summary.profitability, currency),
        charts={name: Markup(svg) for name, svg in charts.items()},
        segments=build_segment_frame(readout),
        cells=_build_cell_frame(readout, currency),
        metrics=_build_metric_frame(readout, currency),
        location_lifts=location_lifts,
        waves=_build_wave_frame(readout, location_lifts),
        pooled_tests=build_test_frame(pool) if pool else pd.DataFrame(),
        pooled_sentences=describe_pool(pool, currency) if pool else [],
        currency=currency,
    )


def build_location_lift_frame(readout: Readout) -> pd.DataFrame:
    """The planned metric's valid rows, by size: an order by lift would feature the noisiest."""
    if not readout.main.locations:
        return pd.DataFrame()
    rows = readout.build_location_frame()
    rows = rows[(rows["metric"] == readout.main.metric) & rows["verdict"].isna()]
    return rows.assign(
        name=rows["location_id"].map(readout.location_names).fillna(rows["location_id"])
    ).sort_values(["predicted", "location_id"], ascending=[False, True])


def build_segment_frame(readout: Readout) -> pd.DataFrame:
    """The largest lift first. A segment is marked as significant only at the planned end."""
    rows = [
        asdict(segment)
        | {
            "interval": format_interval(segment.lift_low, segment.lift_high),
            "is_significant": readout.has_full_length
            and is_significant(segment, readout.experiment),
        }
        for segment in readout.segments
    ]
    return pd.DataFrame(rows).sort_values("lift", ascending=False) if rows else pd.DataFrame()


def _build_metric_frame(readout: Readout, currency: str) -> pd.DataFrame:
    """Empty if the conclusion features every metric, or none."""
    results = [result for result in readout.results if not result.cell]
    if readout.main.is_withheld or len(results) == len(readout.featured_results):
        return pd.DataFrame()
    rows = []
    for result in results:
        row = {
            "metric": result.metric,
            "interval": "Withheld",
            "is_planned": result is readout.main,
        }
        if not result.is_withheld:
            row |= {
                "lift": result.lift,
                "interval": format_interval(result.lift_low, result.lift_high),
                "incremental": format_money(
                    result.total_incremental, currency * result.is_money, 0
                ),
            }
            if figure := build_return_figure(result, currency):
                row["return" if result.is_money else "cost"] = f"{figure.value} ({figure.note})"
        rows.append(row)
    columns = ["metric", "is_planned", "lift", "interval", "incremental", "return", "cost"]
    return pd.DataFrame(rows, columns=columns)


def _build_wave_frame(readout: Readout, location_lifts: pd.DataFrame) -> pd.DataFrame:
    """A wave's figures are the sums of its locations', if every one of those is valid."""
    experiment = readout.experiment
    if not experiment.starts or location_lifts.empty:
        return pd.DataFrame()
    last_day, rows = min(readout.last_day, experiment.end), []
    for number, (start, location_ids) in enumerate(experiment.waves.items(), 1):
        row = {
            "number": number,
            "start": start,
            "locations": len(location_ids),
            "periods": max((last_day - start).days + 1, 0) // experiment.period_days,
        }
        members = location_lifts[location_lifts["location_id"].isin(location_ids)]
        observed, predicted = members[["observed", "predicted"]].sum()
        if len(members) == len(location_ids) and predicted > 0:
            row |= {"lift": observed / predicted - 1, "incremental": observed - predicted}
        rows.append(row)
    columns = ["number", "start", "locations", "periods", "lift", "incremental"]
    return pd.DataFrame(rows, columns=columns)


def _build_cell_frame(readout: Readout, currency: str) -> pd.DataFrame:
    rows = []
    for result in readout.results:
        if result.cell and result.verdict and result.metric == readout.main.metric:
            is_shown = not result.is_withheld
            priced = (
                readout.get_result(readout.featured_results[-1].metric, result.cell)
                if is_shown
                else None
            )
            figure = build_return_figure(priced, currency) if priced else None
            rows.append(
                {
                    "cell": f"Cell {result.cell}",
                    "locations": len(readout.experiment.split.cells[result.cell - 1]),
                    "verdict": result.verdict.capitalize(),
                    "lift": result.lift if is_shown else None,
                    "interval": format_interval(
                        result.lift_low if is_shown else None, result.lift_high
                    ),
                    "incremental": result.total_incremental if is_shown else None,
                    "spend": result.incremental_spend,
                    "return": f"{figure.value} ({figure.note})" if figure else MISSING,
                    "return_label": figure.label if figure else None,
                }
            )
    return pd.DataFrame(rows)
