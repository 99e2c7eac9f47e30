"""The plain-text summary that `geoab run` prints."""

import pandas as pd

from geoab_tasks.formatting import format_count, format_percent
from geoab_tasks.site.bandit.findings import Findings
from geoab_tasks.site.reporting.conclusion import SiteConclusion
from geoab_tasks.site.reporting.labels import list_changes
from geoab_tasks.site.reporting.lifts import LiftStatement
from geoab_tasks.site.reporting.result import SiteResult
from geoab_tasks.site.storage.snapshot import VisitTotals

MAX_SUMMARY_CLUSTERS = 3


def format_summary(
    result: SiteResult, conclusion: SiteConclusion, statement: LiftStatement, clusters: pd.DataFrame
) -> str:
    """Format the summary. `clusters` is `Findings.clusters` with a `label`, largest first."""
    snapshot = result.snapshot
    totals = f"Counted {_format_totals(snapshot.counted)}."
    if snapshot.waiting.visits:
        totals += f" Too recent to count: {_format_totals(snapshot.waiting)}."
    if len(result.exclusions):
        totals += (
            f" Left out as suspect: {format_count(result.exclusions['visits'].sum(), 'visit')}."
        )
    lines = [
        f"{conclusion.headline}.",
        *(f"  {label}: {text}" for label, text in conclusion.actions.items()),
        f"{statement.headline}. {statement.explanation}",
        totals,
    ]
    visited_clusters = clusters[(clusters["visits"] > 0) & result.is_adapting]
    for cluster in visited_clusters.head(MAX_SUMMARY_CLUSTERS).itertuples():
        changes = [f"{slot}: {value}" for slot, value in list_changes(cluster.page)]
        status_label = "Winner" if cluster.is_winner else "Ahead, but no winner"
        lines += [
            f"  Cluster {cluster.label} ({format_percent(cluster.share, 0)} of visitors)",
            f"    {status_label}: {'; '.join(changes) or 'the original page'}",
        ]
    if (omitted_count := len(visited_clusters) - MAX_SUMMARY_CLUSTERS) > 0:
        lines.append(f"  The report has {format_count(omitted_count, 'more cluster')}.")
    return "\n".join(lines)


def describe_winners(findings: Findings) -> LiftStatement:
    """Return what stands in for a lift for past logs, which have no holdout."""
    explanation = "This rests on past logs, and holds if their variants were assigned at random."
    is_winner = findings.clusters["is_winner"]
    if is_winner.any():
        headline = (
            f"A variant wins in {is_winner.sum()} of {format_count(len(is_winner), 'cluster')}"
        )
    elif findings.pages_differ:
        headline = "The variants differ, but none wins clearly"
    else:
        headline = "The differences between the variants are within chance"
    return LiftStatement(headline, explanation)


def _format_totals(totals: VisitTotals) -> str:
    visits = format_count(totals.visits, "visit")
    return f"{visits}, {format_count(totals.conversions, 'conversion')}"
