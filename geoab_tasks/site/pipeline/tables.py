"""Builds the rows of the geoab.site_* tables from a run's result."""

import json

import pandas as pd

from geoab_tasks.config.site import LearningSettings
from geoab_tasks.site.pipeline.log_extraction import LOG_SLOT
from geoab_tasks.site.reporting.result import SiteResult
from geoab_tasks.site.reporting.values import describe_values

_CLUSTER_COLUMNS = [
    *("cluster_id", "name", "share", "visits", "conversions", "variant_id", "page", "rate"),
    *("lift", "lift_low", "lift_high", "probability_best", "is_winner", "verdict"),
]


def build_tables(result: SiteResult, learning: LearningSettings) -> dict[str, pd.DataFrame]:
    """Return each table's rows by table name, without the columns that identify the run."""
    source, values = result.snapshot.source, describe_values(result)
    return {
        "site_policy": _serialize_pages(result.optimizer.policy().to_frame(), source),
        "site_clusters": _serialize_pages(result.findings.clusters[_CLUSTER_COLUMNS], source),
        "site_values": values.assign(clusters=values["clusters"].map(json.dumps)),
        "site_days": result.days,
        "site_exclusions": _build_exclusion_rows(result),
        "site_results": pd.DataFrame([_build_result_row(result)]),
        "site_checkpoints": pd.DataFrame([_build_checkpoint_row(result, learning)]),
    }


def _build_result_row(result: SiteResult) -> dict[str, float]:
    counted, waiting = result.snapshot.counted, result.snapshot.waiting
    row: dict[str, float] = {
        "visits": counted.visits,
        "conversions": counted.conversions,
        "waiting_visits": waiting.visits,
        "waiting_conversions": waiting.conversions,
    }
    if lift := result.lift:
        row["lift"], row["incremental"] = lift.relative, lift.incremental
        row["lift_low"], row["lift_high"] = lift.interval
    if lift := result.revenue_lift:
        row["revenue_lift"], row["incremental_revenue"] = lift.relative, lift.incremental
        row["revenue_lift_low"], row["revenue_lift_high"] = lift.interval
    return row


def _build_exclusion_rows(result: SiteResult) -> pd.DataFrame:
    rows = result.exclusions.rename(columns={"start": "started_at", "end": "ended_at"})
    return rows.assign(episode=range(1, len(rows) + 1))


def _build_checkpoint_row(result: SiteResult, learning: LearningSettings) -> dict[str, object]:
    return {
        "source": result.snapshot.source,
        "learning": learning.model_dump_json(),
        "seen_until": result.snapshot.seen_until,
        "counted_until": result.snapshot.counted_until,
        "optimizer": json.dumps(result.optimizer.to_dict(), separators=(",", ":")),
        "traffic": result.traffic.to_json(),
        "layout_version": result.snapshot.layout_version,
    }


def _serialize_pages(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Convert `page` to JSON. For past logs, `variant_id` is the logged name instead of a hash."""
    if source == "logs":
        rows = rows.assign(variant_id=[page[LOG_SLOT] for page in rows["page"]])
    return rows.assign(page=rows["page"].map(json.dumps))
