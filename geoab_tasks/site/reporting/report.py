"""The template context and the charts of the site report."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from geoab_tasks.config import Market
from geoab_tasks.parallel import merge_in_parallel
from geoab_tasks.reports import canvas, charts
from geoab_tasks.site.bandit.findings import Findings
from geoab_tasks.site.bandit.layout import ORIGINAL
from geoab_tasks.site.reporting.conclusion import build_conclusion
from geoab_tasks.site.reporting.labels import generate_page_labels
from geoab_tasks.site.reporting.lifts import describe_lift, list_lifts
from geoab_tasks.site.reporting.result import SiteResult
from geoab_tasks.site.reporting.slot_tables import build_slot_tables
from geoab_tasks.site.reporting.summary import describe_winners, format_summary
from geoab_tasks.site.reporting.values import describe_values, index_full_values

MAX_CHART_DAYS = 90
MAX_PROFILE_TRAITS = 14


def build_report_context(result: SiteResult, market: Market) -> dict[str, Any]:
    """Return the variables of templates/report.html, and the plain-text `summary`."""
    findings, currency = result.findings, market.readout.currency
    page_labels = generate_page_labels(findings.matrix["page"])
    clusters = findings.clusters.assign(
        label=[f"{row.cluster_id}. {row.name}" for row in findings.clusters.itertuples()],
        page_label=findings.clusters["variant_id"].map(page_labels),
    ).set_index("cluster_id", drop=False)
    clusters = clusters.sort_values("share", ascending=False, kind="stable")
    clusters["color"] = np.resize(canvas.PALETTE, len(clusters))
    clusters["css_color"] = clusters["color"].map(canvas.to_css_color)
    matrix = findings.matrix.assign(
        label=findings.matrix["cluster_id"].map(clusters["label"]),
        page_label=findings.matrix["variant_id"].map(page_labels),
    )
    values = describe_values(result)
    conclusion = build_conclusion(result, values)
    if result.snapshot.source == "logs":
        statement = describe_winners(findings)
    else:
        statement = describe_lift(result, market.site, currency)
    return {
        "summary": format_summary(result, conclusion, statement, clusters),
        "conclusion": conclusion,
        "statement": statement,
        "result": result,
        "settings": market.site,
        "currency": currency,
        "lifts": list_lifts(result),
        "totals": result.days.drop(columns="date").sum(),
        "values": values,
        **build_slot_tables(values, clusters),
        "clusters": clusters,
        "pages": _sum_by_page(matrix),
        "original": ORIGINAL,
        "full_values": index_full_values(result),
        "charts": merge_in_parallel(
            lambda: _draw_cluster_charts(findings, clusters),
            lambda: _draw_page_charts(result, clusters, matrix),
            lambda: _draw_daily_charts(result),
        ),
    }


def _sum_by_page(matrix: pd.DataFrame) -> pd.DataFrame:
    return matrix.groupby("page_label", as_index=False, sort=False).agg(
        page=("page", "first"), visits=("visits", "sum"), conversions=("conversions", "sum")
    )


def _draw_daily_charts(result: SiteResult) -> dict[str, Markup]:
    days, objective = result.days, result.optimizer.objective
    if objective not in list_lifts(result):
        return {}
    daily = days.groupby("date").sum().tail(MAX_CHART_DAYS).astype(float)
    lifts = {day: lift for day in daily.index if (lift := result.measure_lift(objective, day))}
    if len(lifts) < 2:
        return {}
    rates = {
        "Adapted pages": daily[objective] / daily["visits"],
        "Holdout": daily[f"holdout_{objective}"] / daily["holdout_visits"],
    }
    low, high = zip(*(lift.interval for lift in lifts.values()), strict=True)
    cumulative = pd.Series({day: lift.relative for day, lift in lifts.items()}).to_frame("Lift")
    return {
        "rates": charts.draw_lines(
            pd.DataFrame(rates),
            y_scale="number" if objective == "revenue" else "percent",
            colors=(canvas.TEST_COLOR, canvas.CONTROL_COLOR),
        ),
        "lift": charts.draw_lines(cumulative, band=(low, high), level=0, y_scale="percent"),
    }


def _draw_page_charts(
    result: SiteResult, clusters: pd.DataFrame, matrix: pd.DataFrame
) -> dict[str, Markup]:
    def pivot_matrix(column: str) -> pd.DataFrame:
        table = matrix.pivot(index="label", columns="page_label", values=column)
        table = table.loc[clusters["label"], matrix["page_label"].unique()]
        return table.rename(columns={"Original": "Orig."})  # A longer label would be rotated.

    svgs = {}
    if result.is_adapting:
        svgs["shares"] = charts.draw_heatmap(pivot_matrix("probability"), digits=0, scale="percent")
    if matrix["conversions"].any():
        rates = pivot_matrix("revenue" if result.optimizer.uses_amounts else "rate")
        relative = rates.div(rates.mean(axis=1), axis=0) - 1
        svgs["relative_rates"] = charts.draw_heatmap(relative, limit=0.5, digits=0, scale="percent")
    return svgs


def _draw_cluster_charts(findings: Findings, clusters: pd.DataFrame) -> dict[str, Markup]:
    svgs = {}
    if len(findings.profiles):
        svgs["map"] = _draw_map(findings.nodes, clusters["color"])
        if len(clusters) > 1:
            z_scores = _select_top_traits(findings.profiles)
            svgs["profiles"] = charts.draw_heatmap(z_scores, limit=2, wide=False)
    return svgs


def _select_top_traits(profiles: pd.DataFrame) -> pd.DataFrame:
    """Return z-scores by trait and cluster, for the traits with the largest absolute z-score."""
    suffixes = profiles["category"].fillna(profiles["kind"].map({"missing": "(missing)"}))
    traits = (profiles["feature"] + ": " + suffixes).fillna(profiles["feature"])
    z_scores = profiles.assign(trait=traits).pivot_table(
        index="trait", columns="cluster_id", values="z_score"
    )
    return z_scores.loc[z_scores.abs().max(axis=1).nlargest(MAX_PROFILE_TRAITS).index].sort_index()


@canvas.render_as_svg
def _draw_map(nodes: pd.DataFrame, colors: pd.Series) -> Axes:
    axes = canvas.create_axes(height=4.2)
    markers = {}
    for cluster_id, cluster_nodes in nodes.groupby("cluster_id"):
        x, y, color = cluster_nodes["column"], cluster_nodes["row"], colors[cluster_id]
        axes.scatter(x, y, s=560, c=color, marker="s", alpha=0.16, lw=0)
        axes.scatter(x, y, s=330 * cluster_nodes["share"] / nodes["share"].max(), c=color, lw=0)
        markers[cluster_id] = Line2D([], [], c=color, marker="o", ls="")
    canvas.add_legend(axes, markers)
    axes.set(aspect="equal")
    axes.margins(0.05)
    axes.set_axis_off()
    return axes
