"""Reads everything that an experiment's own page shows from the results store."""

import datetime as dt
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from markupsafe import Markup
from sqlalchemy import Connection, Row

from geoab_tasks.config import Market
from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.published import (
    PublishedReadout,
    read_current_readouts,
    read_failure,
    read_readout_details,
)
from geoab_tasks.experiments.registry import read_arm_locations
from geoab_tasks.experiments.reporting.history import HistoryEvent, read_history
from geoab_tasks.experiments.reporting.listing import ExperimentRow, build_row
from geoab_tasks.experiments.reporting.pooled import pool_readout
from geoab_tasks.experiments.reporting.report import ExperimentSection, PlanSection, build_section
from geoab_tasks.experiments.reporting.summary import list_launch_caveats
from geoab_tasks.geo.design.experiment import DAY, Experiment
from geoab_tasks.warehouse.statements import load_sql

_MAX_CACHED_READOUTS = 32


@dataclass(frozen=True, eq=False)
class ExperimentPage:
    """`published` and `section` are None without a current readout."""

    row: ExperimentRow
    plan: PlanSection
    published: PublishedReadout | None
    section: ExperimentSection | None
    history: list[HistoryEvent]
    withdrawal: Row[Any] | None  # of a readout that is newer than `published`
    conflict: Row[Any] | None  # a later-made run for an earlier date, with other figures
    failure: str | None  # why the current run could not read it

    @property
    def first_readout_day(self) -> dt.date:
        return self.plan.experiment.start + self.plan.experiment.period_days * DAY

    @property
    def verdict_day(self) -> dt.date:
        return self.plan.experiment.end + DAY

    def has_unread_days(self, as_of: dt.date) -> bool:
        """Whether an interim readout has missed a daily run before `as_of`."""
        published = self.published
        return bool(published and not published.readout.is_final and published.as_of + DAY < as_of)

    @property
    def caveats(self) -> list[str]:
        if self.section:
            return self.section.summary.caveats
        experiment = self.plan.experiment
        return [] if experiment.is_cancelled else list_launch_caveats(experiment)


@dataclass(frozen=True)
class _ChartRequest:
    """A revision never changes, so its key identifies its charts."""

    key: tuple[object, ...]
    currency: str
    readout: Readout = field(compare=False)


def read_experiment_page(
    connection: Connection, market: Market, experiment: Experiment, today: dt.date
) -> ExperimentPage:
    """The text follows today's settings, such as the margin. Only the charts are stored."""
    keys = {"market": market.name, "experiment": experiment.name}
    locations = read_arm_locations(connection, market.name, experiment.name)
    location_names = dict(zip(locations["location_id"], locations["name"], strict=True))
    published = read_current_readouts(connection, market.name, [experiment]).get(experiment.name)
    section = conflict = None
    if published:
        published = read_readout_details(connection, market.name, published, location_names)
        conflict = _find_conflicting_readout(connection, market.name, published)
        section = build_section(
            published.readout,
            market,
            basis=published.basis,
            charts=_read_charts(connection, market, published),
            pool=pool_readout(connection, market.name, published.readout),
        )
    return ExperimentPage(
        row=build_row(experiment, published, market, today),
        plan=PlanSection(experiment, locations, market.readout.currency),
        published=published,
        section=section,
        history=read_history(connection, market.name, experiment, location_names),
        withdrawal=connection.execute(load_sql("experiments/withdrawn_readout"), keys).first(),
        conflict=conflict,
        failure=read_failure(connection, market.name, experiment.name),
    )


def _find_conflicting_readout(
    connection: Connection, market: str, published: PublishedReadout
) -> Row[Any] | None:
    values = {
        "market": market,
        "experiment": published.readout.experiment.name,
        "extraction_id": published.extraction_id,
        "revision": published.revision,
        "last_day": published.readout.last_day,
    }
    return connection.execute(load_sql("experiments/conflicting_readout"), values).first()


def _read_charts(
    connection: Connection, market: Market, published: PublishedReadout
) -> dict[str, Markup]:
    """Draw them if none are stored: after a withdrawal, or for a readout of an earlier release."""
    name, revision = published.readout.experiment.name, published.revision
    keys = {"market": market.name, "experiment": name, "revision": revision}
    charts: dict[str, Markup] | None = connection.scalar(load_sql("experiments/charts"), keys)
    key = market.name, name, revision, published.started_at
    return charts or _draw_charts(_ChartRequest(key, market.readout.currency, published.readout))


@lru_cache(_MAX_CACHED_READOUTS)
def _draw_charts(request: _ChartRequest) -> dict[str, Markup]:
    from geoab_tasks.experiments.reporting.figures import draw_charts  # matplotlib loads slowly

    return draw_charts(request.readout, request.currency)
