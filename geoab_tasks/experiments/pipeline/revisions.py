"""Publishes a readout as a new revision, unless an earlier one has the same figures."""

import hashlib
import json
from dataclasses import asdict

import pandas as pd

from geoab_tasks.config import Market
from geoab_tasks.experiments.analysis.readout import ANALYSIS_VERSION, Readout
from geoab_tasks.experiments.metrics import get_metric_definition
from geoab_tasks.geo.pipeline.artifacts import OrderSource
from geoab_tasks.runs.publish import Partition
from geoab_tasks.warehouse.copy import write_frame
from geoab_tasks.warehouse.statements import load_sql


def add_revision(partition: Partition, readout: Readout, source: OrderSource) -> int:
    """Return the number of the revision with these figures, writing it if it is new."""
    run = partition.run
    tables = _build_tables(readout, source, run.market)
    keys = {"market": run.market.name, "experiment": readout.experiment.name}
    digest = _compute_digest(tables)
    query = load_sql("experiments/revision_number")
    revision, is_new = partition.connection.execute(query, keys | {"digest": digest}).one()
    if is_new:
        tables["experiment_revisions"]["digest"] = digest
        for table, rows in tables.items():
            numbered = rows.assign(**keys, revision=revision, as_of=run.window.date)
            write_frame(partition.connection, "geoab", table, numbered)
            partition.row_counts[table] = partition.row_counts.get(table, 0) + len(rows)
    return int(revision)


def describe_basis(metric: str, source: OrderSource) -> str:
    """Describe whether the metric is gross or net."""
    if source.is_daily:
        adjective = "weekly" if source.period_days == 7 else "daily"
        return f"as in the {adjective} totals, with nothing deducted by geoab"
    deducted = ["cancellations"] * source.has_cancellations
    refunds = "refunds (including any after as_of)" if source.undated_refund_count else "refunds"
    deducted += [refunds] * (source.has_refunds and metric == "revenue")
    return f"net of {' and '.join(deducted)}" if deducted else "gross"


def _build_tables(readout: Readout, source: OrderSource, market: Market) -> dict[str, pd.DataFrame]:
    """The revision's own row first, since the other tables reference it."""
    revision = {
        "status": readout.status,
        "is_final": readout.is_final,
        "last_day": readout.last_day,
        "verdict": readout.main.verdict,
        "caveats": json.dumps(readout.caveats),
        "analysis_version": ANALYSIS_VERSION,
        "amendment_count": len(readout.experiment.amendments),
    }
    results = pd.DataFrame(map(asdict, readout.results))
    results = results.drop(columns=["days", "locations", "decided_on"])
    results["metric_definition"] = [
        get_metric_definition(market, name) for name in results["metric"]
    ]
    is_orders = results["metric"] == "orders"
    for suffix in "", "_low", "_high":
        results[f"cost_per_order{suffix}"] = results[f"cost_per_unit{suffix}"].where(is_orders)
    results["basis"] = [describe_basis(metric, source) for metric in results["metric"]]
    days = [
        {"cell": result.cell, "metric": result.metric} | asdict(day)
        for result in readout.results
        for day in result.days
    ]
    segments = pd.DataFrame(map(asdict, readout.segments))
    return {
        "experiment_revisions": pd.DataFrame([revision]),
        "experiment_results": results.assign(is_final=readout.is_final),
        "experiment_days": pd.DataFrame(days),
        "experiment_location_results": readout.build_location_frame().assign(
            is_final=readout.is_final
        ),
        "experiment_segment_results": segments.assign(
            metric=readout.main.metric, is_final=readout.is_final
        ),
    }


def _compute_digest(tables: dict[str, pd.DataFrame]) -> str:
    # Two workers' processors may differ in a float's last bits, which is no revision.
    texts = (rows.to_csv(float_format="%.7g") for rows in tables.values())
    return hashlib.sha256("".join(texts).encode()).hexdigest()
