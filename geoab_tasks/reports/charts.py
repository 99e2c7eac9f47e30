"""Charts as inline SVG. A `wide` chart spans the page, and any other spans half of it.

A scale of "percent" displays a value of 0.12 as 12%.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import cycle
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike, NDArray

from geoab_tasks import formatting
from geoab_tasks.reports.canvas import (
    ACCENT,
    CHARACTERS_PER_INCH,
    FAINT,
    INK,
    MUTED,
    PALETTE,
    PAPER,
    RULE,
    TEAL,
    add_legend,
    count_fitting_characters,
    create_axes,
    render_as_svg,
)
from geoab_tasks.reports.labels import format_label

Scale = Literal["number", "percent"]

_MAX_MARKER_POINTS = 30
_ROW_INCHES, _TWO_LINE_ROW_INCHES = 0.27, 0.38
_MAX_BAR_LABEL_CHARACTERS = 10  # longer keys make the bars horizontal
_MIN_CELL_FONT_SIZE, _MAX_CELL_FONT_SIZE = 5.0, 8.0
_MARK_ROW_POINTS = 13
# Cells are translucent, so that zero is the page's colour and INK is legible in both themes.
_MAX_CELL_ALPHA = 0.58
_HEATMAP_COLORS = LinearSegmentedColormap.from_list(
    "",
    [
        (0.0, to_rgba(TEAL, _MAX_CELL_ALPHA)),
        (0.5, to_rgba(TEAL, 0)),
        (0.5, to_rgba(ACCENT, 0)),
        (1.0, to_rgba(ACCENT, _MAX_CELL_ALPHA)),
    ],
)


@render_as_svg
def draw_lines(
    series: pd.DataFrame,
    *,
    x_label: str = "",
    y_label: str = "",
    x_scale: Scale = "number",
    y_scale: Scale = "number",
    colors: Sequence[str] = PALETTE,
    dashed: Collection[str] = (),
    band: tuple[ArrayLike, ArrayLike] | None = None,
    level: float | None = None,
    marks: Mapping[str, Any] | None = None,
    shade: tuple[Any, Any] | None = None,
    wide: bool = False,
) -> Axes:
    """Draw one line per column of `series` against its numeric or date index.

    `dashed` names the columns to draw dashed. `band` is the (low, high) interval of the first
    column, `level` the y of a horizontal line, `marks` the x of labelled vertical lines, and
    `shade` the (start, end) of a shaded x range.
    """
    axes = create_axes(wide=wide)
    x = series.index.to_numpy()
    artists = {}
    for (name, values), color in zip(series.items(), cycle(colors)):
        (artists[name],) = axes.plot(
            x,
            values.to_numpy(float),
            color=color,
            linewidth=1.4,
            linestyle="--" if name in dashed else "-",
            marker="o" if len(x) <= _MAX_MARKER_POINTS else "",
            markersize=3,
        )
    if band is not None:
        low, high = (np.asarray(bound, float) for bound in band)
        axes.fill_between(x, low, high, color=colors[0], alpha=0.15, linewidth=0)
    if shade is not None:
        axes.axvspan(*shade, color=RULE, alpha=0.6, linewidth=0, zorder=0)
    if level is not None:
        axes.axhline(level, color=MUTED, linewidth=0.8)
    if len(artists) > 1:
        add_legend(axes, artists)
    if pd.api.types.is_numeric_dtype(x):
        _format_axis(axes.xaxis, x_scale, integer_ticks=pd.api.types.is_integer_dtype(x))
    _draw_vertical_marks(axes, marks)
    return _label_axes(axes, x_label, y_label, y_scale)


@render_as_svg
def draw_bars(
    values: pd.Series,
    *,
    x_label: str = "",
    y_label: str = "",
    scale: Scale = "number",
    highlight: Collection[Any] | None = None,
    horizontal: bool = False,
    wide: bool = False,
) -> Axes:
    """Draw one bar per value. Keys outside `highlight` are grey. Long keys make it `horizontal`."""
    colors = [ACCENT if highlight is None or key in highlight else FAINT for key in values.index]
    positions = np.arange(len(values))
    label_length = max((len(str(key)) for key in values.index), default=0)
    if horizontal or label_length > _MAX_BAR_LABEL_CHARACTERS:
        axes = _create_row_axes(values.index, scale, x_label, wide)
        axes.barh(positions, values.to_numpy(float), color=colors, height=0.68)
        return axes
    axes = create_axes(wide=wide)
    axes.bar(positions, values.to_numpy(float), color=colors, width=0.72)
    tick_step = 1 + len(values) * (label_length + 1) // int(0.8 * count_fitting_characters(axes))
    axes.set_xticks(
        positions[::tick_step], [format_label(key) for key in values.index[::tick_step]]
    )
    axes.tick_params(axis="x", length=0)
    return _label_axes(axes, x_label, y_label, scale)


@render_as_svg
def draw_grouped_bars(
    table: pd.DataFrame,
    *,
    x_label: str = "",
    scale: Scale = "number",
    colors: Sequence[str] = PALETTE,
    stacked: bool = False,
    wide: bool = False,
) -> Axes:
    """Draw a horizontal bar per row and column of `table`, adjacent or `stacked`."""
    axes = _create_row_axes(table.index, scale, x_label, wide, row_inches=0.32 if stacked else 0.5)
    thickness = 0.72 if stacked else 0.72 / table.shape[1]
    left, artists = np.zeros(len(table)), {}
    for position, ((name, values), color) in enumerate(zip(table.items(), cycle(colors))):
        offset = 0 if stacked else (position + 0.5) * thickness - 0.36
        lengths = values.to_numpy(float)
        artists[name] = axes.barh(
            np.arange(len(table)) + offset, lengths, thickness, left, color=color
        )
        left = left + lengths * stacked
    add_legend(axes, artists, has_row_labels=True)
    return axes


@render_as_svg
def draw_intervals(
    estimates: pd.DataFrame,
    *,
    x_label: str = "",
    scale: Scale = "percent",
    level: float = 0.0,
    color: str = ACCENT,
    wide: bool = False,
) -> Axes:
    """Draw each row's `estimate` as a point, and `low` to `high` as a horizontal interval.

    A vertical line marks `level`. Intervals that exclude it have `color`; the others are grey.
    """
    axes = _create_row_axes(estimates.index, scale, x_label, wide, row_inches=0.34)
    estimate, low, high = estimates[["estimate", "low", "high"]].to_numpy(float).T
    colors = np.where((low > level) | (high < level), color, FAINT)
    positions = np.arange(len(estimates))
    axes.axvline(level, color=MUTED, linewidth=0.8)
    axes.hlines(positions, low, high, colors=list(colors), linewidth=2.5)
    axes.scatter(estimate, positions, s=26, color=INK, zorder=3)
    return axes


@render_as_svg
def draw_histogram(
    values: ArrayLike,
    *,
    x_label: str = "",
    y_label: str = "",
    scale: Scale = "number",
    bins: int = 24,
    marks: Mapping[str, float] | None = None,
    wide: bool = False,
) -> Axes:
    """Draw a histogram of the finite `values`, with `marks` as labelled vertical lines."""
    axes = create_axes(wide=wide)
    numbers = np.asarray(values, float)
    axes.hist(numbers[np.isfinite(numbers)], bins=bins, color=ACCENT, rwidth=0.9)
    _format_axis(axes.xaxis, scale)
    _draw_vertical_marks(axes, marks)
    return _label_axes(axes, x_label, y_label, "number", integer_ticks=True)


@render_as_svg
def draw_heatmap(
    table: pd.DataFrame,
    *,
    limit: float | None = None,
    digits: int | None = 1,
    scale: Scale = "number",
    wide: bool = True,
) -> Axes:
    """Colour each cell of `table`, from teal at -`limit` through none to violet at `limit`.

    `limit` defaults to the largest absolute value. The cell labels are omitted if `digits` is None,
    or if they would be illegibly small.
    """
    values = table.to_numpy(float)
    limit = limit or float(np.abs(values[np.isfinite(values)]).max(initial=1e-9))
    names = [format_label(column) for column in table.columns]
    has_rotated_labels = max(map(len, names)) * len(names) > (100 if wide else 40)
    row_labels, row_inches = _format_row_labels(table.index, wide)
    axes = create_axes(
        wide=wide, height=row_inches * len(table) + (1.9 if has_rotated_labels else 0.5)
    )
    axes.pcolormesh(values, cmap=_HEATMAP_COLORS, vmin=-limit, vmax=limit, ec=PAPER, linewidth=1)
    axes.set_yticks(np.arange(len(table)) + 0.5, row_labels)
    axes.set_xticks(np.arange(len(names)) + 0.5, names)
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=INK)
    if has_rotated_labels:
        for tick in axes.get_xticklabels():
            tick.set(rotation=40, horizontalalignment="left", rotation_mode="anchor")
    axes.invert_yaxis()
    axes.spines["bottom"].set_visible(False)
    if digits is not None:
        label_length = max(len(line) for label in row_labels for line in label.split("\n"))
        row_width = count_fitting_characters(axes) - label_length
        _label_cells(axes, values, scale, digits, row_width / CHARACTERS_PER_INCH / len(names))
    return axes


def _label_cells(
    axes: Axes, values: NDArray[np.float64], scale: Scale, digits: int, cell_inches: float
) -> None:
    texts = {
        cell: formatting.NUMBER_FORMATTERS[scale](value, digits)
        for cell, value in np.ndenumerate(values)
    }
    # A digit, sign or percent sign takes up to 0.85 em, with its share of the cell's padding.
    size = min(_MAX_CELL_FONT_SIZE, 72 * cell_inches / (0.85 * max(map(len, texts.values()))))
    if size >= _MIN_CELL_FONT_SIZE:
        for (row, column), text in texts.items():
            x, y = column + 0.5, row + 0.5
            axes.text(x, y, text, ha="center", va="center", size=size, in_layout=False)


def _format_row_labels(names: pd.Index, wide: bool) -> tuple[list[str], float]:
    """Return labels of up to two lines, and the row height in inches that they need."""
    labels = [format_label(name, 34 if wide else 24, max_lines=2) for name in names]
    return labels, _TWO_LINE_ROW_INCHES if any("\n" in label for label in labels) else _ROW_INCHES


def _create_row_axes(
    names: pd.Index, scale: Scale, x_label: str, wide: bool, row_inches: float = _ROW_INCHES
) -> Axes:
    labels, min_row_inches = _format_row_labels(names, wide)
    axes = create_axes(wide=wide, height=0.9 + max(row_inches, min_row_inches) * len(names))
    axes.set_yticks(np.arange(len(names)), labels, color=INK)
    axes.set(xlabel=x_label, ylim=(len(names) - 0.4, -0.6))
    axes.grid(axis="x")
    _format_axis(axes.xaxis, scale, max_intervals=6 if wide else 4)
    return axes


def _label_axes(
    axes: Axes, x_label: str, y_label: str, scale: Scale, integer_ticks: bool = False
) -> Axes:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(axis="y")
    _format_axis(axes.yaxis, scale, integer_ticks)
    return axes


def _format_axis(
    axis: Axis, scale: Scale, integer_ticks: bool = False, max_intervals: int = 6
) -> None:
    factor, suffix = (100, "%") if scale == "percent" else (1, "")
    axis.set_major_locator(MaxNLocator(max_intervals, integer=integer_ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: formatting.format_compact(round(value * factor, 9)) + suffix)
    )


def _draw_vertical_marks(axes: Axes, marks: Mapping[str, Any] | None) -> None:
    """Label each line above the data, in the first row in which the label is clear of others."""
    if not marks:
        return
    for x in marks.values():
        axes.axvline(x, color=MUTED, linewidth=1, linestyle=":")
    axes.autoscale_view()
    label_boxes: list[Bbox] = []
    row_count = 0
    for name, x in marks.items():
        label = axes.annotate(
            format_label(name),
            (x, 1),
            xycoords=("data", "axes fraction"),
            xytext=(4, 0),
            textcoords="offset points",
            va="top",
            color=MUTED,
            in_layout=False,
        )
        if label.get_window_extent().x1 > axes.bbox.x1:
            label.set(x=-4, horizontalalignment="right")
        row = 0
        while label.get_window_extent().expanded(1.15, 1).count_overlaps(label_boxes):
            row += 1
            label.set_y(-row * _MARK_ROW_POINTS)
        label_boxes.append(label.get_window_extent())
        row_count = max(row_count, row + 1)
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.08 * row_count * (high - low))
