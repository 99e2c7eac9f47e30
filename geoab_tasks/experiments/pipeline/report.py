"""Stores a readout run's report, and each experiment's charts for its own page."""

import json

import pandas as pd

from geoab_tasks.experiments.analysis.readout import Readout
from geoab_tasks.experiments.pipeline.artifacts import READOUTS
from geoab_tasks.experiments.pipeline.revisions import describe_basis
from geoab_tasks.experiments.registry import read_arm_locations
from geoab_tasks.experiments.reporting.figures import draw_charts
from geoab_tasks.experiments.reporting.history import list_amendment_events
from geoab_tasks.experiments.reporting.pooled import pool_readout
from geoab_tasks.experiments.reporting.report import PlanSection, ReportEntry, build_section
from geoab_tasks.geo.pipeline.artifacts import ORDER_SOURCE, ORDERS
from geoab_tasks.runs.report import store_report
from geoab_tasks.runs.run import Run
from geoab_tasks.warehouse.statements import load_sql


def store_readout_report(run: Run) -> None:
    orders = run.read_frame(ORDERS, ["location_id", "orders"])
    order_totals = orders.groupby("location_id")["orders"].sum()
    entries = [_build_entry(run, readout, order_totals) for readout in run.read_json(READOUTS)]
    with run.store.begin() as connection:
        for entry in entries:
            charts = json.dumps(entry.section.charts)
            values = run.keys | {"experiment": entry.plan.experiment.name, "charts": charts}
            connection.execute(load_sql("experiments/store_charts"), values)
    summary = "\n\n".join(entry.section.summary.text for entry in entries)
    store_report(
        run,
        "geoab_tasks.experiments.reporting",
        "readout.html",
        summary=summary or "No experiment has orders yet.",
        entries=entries,
    )


def _build_entry(run: Run, readout: Readout, order_totals: pd.Series) -> ReportEntry:
    market, experiment, source = run.market, readout.experiment, run.read_json(ORDER_SOURCE)
    with run.store.connect() as connection:
        locations = read_arm_locations(connection, market.name, experiment.name)
        pool = pool_readout(connection, market.name, readout, run.window.date)
    sized_locations = locations.assign(orders=locations["location_id"].map(order_totals).fillna(0))
    section = build_section(
        readout,
        market,
        basis={result.metric: describe_basis(result.metric, source) for result in readout.results},
        charts=draw_charts(readout, market.readout.currency, sized_locations),
        pool=pool,
    )
    return ReportEntry(
        section,
        PlanSection(experiment, locations, market.readout.currency),
        amendments=list_amendment_events(experiment, readout.location_names),
        revisions=run.query("experiments/revisions", experiment=experiment.name),
    )
