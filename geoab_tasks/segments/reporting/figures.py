"""The charts of the segments report, as inline SVG."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from geoab_tasks.clustering.arrays import Floats
from geoab_tasks.formatting import format_compact, format_number
from geoab_tasks.reports import canvas, charts
from geoab_tasks.segments.features.definitions import Feature
from geoab_tasks.segments.features.johnson import compute_skewness
from geoab_tasks.segments.features.transformer import FeatureTransformer
from geoab_tasks.segments.reporting.labels import RFM_LABELS, format_feature_label
from geoab_tasks.segments.reporting.outlook import ValueOutlook

_MAX_HEATMAP_ROWS = 40
_METHOD_COLORS = canvas.PALETTE[:3]
_HISTOGRAM_BIN_COUNT = 36
_MAX_UNIT_BIN_RANGE = 60  # integer values with a smaller range get one bin each


def draw_profile_heatmap(
    profiles: pd.DataFrame, features: Mapping[str, Feature], transformer: FeatureTransformer
) -> Markup:
    """Draw the z-scores of the RFM and transformed features that differ most between segments."""
    z_scores = profiles.pivot(index="feature", columns="segment_id", values="z_score")
    scalers = transformer.scalers
    names = [name for name in features if name in scalers or name in RFM_LABELS]
    top_names = z_scores.loc[names].abs().max(axis=1).nlargest(_MAX_HEATMAP_ROWS).index
    z_scores = z_scores.loc[[name for name in names if name in top_names]]
    labeled_z_scores = z_scores.rename(index=lambda name: format_feature_label(features[name]))
    return charts.draw_heatmap(labeled_z_scores, limit=2)


def draw_k_scores(k_scores: pd.DataFrame, selected_k: int) -> dict[str, Markup]:
    """Return a line chart over K for each criterion, by its column name."""
    scores_by_k = k_scores.set_index("k")
    return {
        name: charts.draw_lines(
            scores_by_k[[name]], x_label="Segments", marks={"Chosen": selected_k}
        )
        for name in ("ccc", "sse", "silhouette", "stability")
    }


def draw_distributions(
    sample: pd.DataFrame, transformer: FeatureTransformer, currency: str
) -> dict[str, Markup]:
    """Return each RFM feature's histograms before and after its transform, by chart title."""
    histograms = {}
    for scaler in transformer.scalers.values():
        if scaler.feature.kind in RFM_LABELS:
            raw_values = scaler.feature.compute_values(sample)
            transformed_values = scaler.standardize(sample)
            unit = f" ({currency})" if currency and scaler.feature.kind == "monetary" else ""
            title = (
                f"{format_feature_label(scaler.feature)}{unit}: "
                f"skew {format_number(compute_skewness(raw_values), 1)}, "
                f"then {format_number(compute_skewness(transformed_values), 1)}"
            )
            histograms[title] = _draw_histogram_pair(raw_values, transformed_values)
    return histograms


def draw_migration_heatmap(migration: pd.DataFrame, segment_labels: pd.Series) -> Markup | None:
    """Draw the row-normalized transition matrix, or return None if `migration` is empty.

    `segment_labels` is indexed by segment id.
    """
    if migration.empty:
        return None
    counts = migration.pivot(index="from_segment_id", columns="to_segment_id", values="customers")
    counts = counts.reindex(columns=segment_labels.index).fillna(0)
    shares = counts.div(counts.sum(axis=1), axis=0).rename(index=segment_labels)
    return charts.draw_heatmap(shares, limit=1, digits=0, scale="percent")


def draw_validation(outlook: ValueOutlook) -> dict[str, Markup] | None:
    """Return the gains and calibration charts, or None if nobody spent in the held-out period."""
    holdout, measure = outlook.holdout, outlook.measure
    if not holdout.is_scored:
        return None
    deciles = {
        score.label: holdout.deciles[holdout.deciles["method"] == score.method]
        for score in holdout.scores.itertuples()
    }
    gains = pd.DataFrame(
        {
            label: np.append(0, rows[measure].cumsum() / rows[measure].sum())
            for label, rows in deciles.items()
        }
    )
    gains.index = gains.index / gains.index[-1]
    return {
        "gains": charts.draw_lines(
            gains.assign(Random=gains.index),
            x_label="Customers, highest forecast first",
            x_scale="percent",
            y_scale="percent",
            colors=(*_METHOD_COLORS, canvas.FAINT),
            dashed=["Random"],
        ),
        "value": _draw_calibration(deciles, measure),
        "buyers": _draw_calibration(deciles, "buyers"),
    }


@canvas.render_as_svg
def _draw_calibration(deciles: Mapping[str, pd.DataFrame], outcome: str) -> Axes:
    """Draw a panel per method, with the actual and expected `outcome` per customer by decile."""
    figure = _create_wide_figure(height=2.3)
    panels = figure.subplots(1, len(deciles), sharey=True)
    for axes, (label, rows), color in zip(panels, deciles.items(), _METHOD_COLORS, strict=True):
        actual, expected = (
            rows[name] / rows["customers"] for name in (outcome, f"expected_{outcome}")
        )
        axes.bar(rows["decile"], actual, color=canvas.FAINT, width=0.72, label="Actual")
        axes.plot(rows["decile"], expected, "o", color=color, markersize=4.5, label="Expected")
        axes.set_title(label, loc="left", size="medium")
        axes.set_xticks(rows["decile"])
        axes.tick_params(axis="x", length=0)
        axes.grid(axis="y")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper left", ncols=2, handlelength=1, borderpad=0)
    panels[0].yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    panels[0].yaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{format_compact(100 * value)}%")
        if outcome == "buyers"
        else FuncFormatter(lambda value, _: format_compact(value))
    )
    return figure.axes[0]


@canvas.render_as_svg
def _draw_histogram_pair(raw_values: Floats, transformed_values: Floats) -> Axes:
    figure = _create_wide_figure(height=1.7)
    panels = ((raw_values, canvas.FAINT), (transformed_values, canvas.ACCENT))
    for axes, (values, color) in zip(figure.subplots(1, 2), panels, strict=True):
        trimmed = values[values <= np.quantile(values, 0.995)]
        bins: int | list[float] = _HISTOGRAM_BIN_COUNT
        if np.ptp(trimmed) < _MAX_UNIT_BIN_RANGE and np.all(trimmed % 1 == 0):
            bins = np.arange(trimmed.min() - 0.5, trimmed.max() + 1).tolist()
        _add_bars(axes, *np.histogram(trimmed, bins), color)
        axes.set_yticks([])
    return figure.axes[0]


def _add_bars(axes: Axes, heights: Floats, edges: Floats, color: str) -> None:
    """Draw a histogram as one polygon: `Axes.hist` makes an artist per bar, which is slow."""
    corners = edges[:-1, None] + np.outer(np.diff(edges), [0.05, 0.05, 0.95, 0.95])
    axes.fill(corners.ravel(), np.outer(heights, [0, 1, 1, 0]).ravel(), color=color, linewidth=0)
    axes.set_ylim(bottom=0)


def _create_wide_figure(height: float) -> Figure:
    return Figure(figsize=(canvas.FULL_WIDTH_INCHES, height), layout="constrained")
