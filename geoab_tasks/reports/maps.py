"""Draws locations on a sinusoidal projection, valid at any latitude and across the date line.

outlines.npz holds Natural Earth's 1:50m coasts and borders (public domain): `hundredths` is
(longitude, latitude) in hundredths of a degree, and `starts` the rows at which a new line begins.
"""

from collections.abc import Mapping
from importlib.resources import files
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from geoab_tasks import formatting
from geoab_tasks.reports.canvas import (
    FAINT,
    MAX_VECTOR_POINTS,
    MUTED,
    PALETTE,
    PAPER,
    add_legend,
    create_axes,
    render_as_svg,
)
from geoab_tasks.reports.labels import format_label

_KM_PER_DEGREE = 111.2
_MAX_LEGEND_ENTRIES = 8
_MAX_LABELS = 8
_MAX_LABEL_CHARACTERS = 40
_LABEL_BOX_STYLE = {"boxstyle": "round,pad=0.15", "fc": PAPER, "ec": "none", "alpha": 0.75}
# At smaller extents the outlines are too coarse: coastal locations would appear offshore.
_MIN_OUTLINED_KM = 200

FloatArray = NDArray[np.float64]


@render_as_svg
def draw_location_map(locations: pd.DataFrame, *, colors: Mapping[str, str] | None = None) -> Axes:
    """Draw one point per row, and label the largest points where the labels fit.

    `locations` has the columns latitude and longitude (degrees), name, size (proportional to the
    point's area) and group. `colors` maps each group to a colour; the default is PALETTE.
    """
    locations = locations.sort_values("size", ascending=False, kind="stable")
    colors = colors or dict(zip(locations["group"].unique(), cycle(PALETTE)))
    latitude, longitude = locations[["latitude", "longitude"]].to_numpy(float).T
    central_meridian = np.angle(np.exp(1j * np.radians(longitude)).mean(), deg=True)
    points = _project_coordinates(latitude, longitude, central_meridian)
    extent_km = max(float(np.ptp(points, axis=0).max()), 1.0)
    sizes = locations["size"].to_numpy(float).clip(0)
    is_rasterized = len(locations) > MAX_VECTOR_POINTS
    # Cap both the largest area and the total area, so that the points never cover the map.
    areas = min(260 / (sizes.max() or 1), 6000 / (sizes.sum() or 1)) * sizes

    axes = create_axes(height=float(np.clip(6.0 * np.ptp(points[:, 1]) / extent_km, 3.2, 5.6)))
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=areas + (3 if is_rasterized else 11),
        c=[colors[group] for group in locations["group"]],
        alpha=0.85,
        edgecolors=PAPER,
        linewidths=0 if is_rasterized else 0.4,
        rasterized=is_rasterized,
    )
    if extent_km >= _MIN_OUTLINED_KM:
        _draw_outlines(axes, points, extent_km, central_meridian)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    _draw_scale_bar(axes, points, extent_km)
    present_groups = set(locations["group"])
    if len(present_groups) <= _MAX_LEGEND_ENTRIES:
        legend_markers = {
            group: Line2D([], [], c=color, marker="o", ls="")
            for group, color in colors.items()
            if group in present_groups
        }
        add_legend(axes, legend_markers)
    _label_largest_points(axes, points, list(locations["name"]))
    return axes


def _project_coordinates(
    latitude: FloatArray, longitude: FloatArray, central_meridian: float
) -> FloatArray:
    """Return sinusoidal (east, north) coordinates in km, of shape (point_count, 2)."""
    east = ((longitude - central_meridian + 180) % 360 - 180) * np.cos(np.radians(latitude))
    return np.column_stack([east * _KM_PER_DEGREE, latitude * _KM_PER_DEGREE])


def _draw_outlines(
    axes: Axes, points: FloatArray, extent_km: float, central_meridian: float
) -> None:
    with files("geoab_tasks.reports").joinpath("outlines.npz").open("rb") as file:
        outlines = np.load(file)
        degrees = np.insert(outlines["hundredths"] / 100, outlines["starts"], np.nan, axis=0)
    line = _project_coordinates(degrees[:, 1], degrees[:, 0], central_meridian)
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    is_out_of_view = (abs(line - center) > extent_km).any(axis=1)
    crosses_antimeridian = abs(np.diff(line[:, 0], prepend=0)) > 1000
    line[is_out_of_view | crosses_antimeridian] = np.nan
    axes.add_artist(Line2D(*line.T, color=FAINT, linewidth=0.5, zorder=0))


def _label_largest_points(axes: Axes, points: FloatArray, names: list[str]) -> None:
    """Label points in order, skipping labels that cover a label, a large point or many points."""
    axes.figure.canvas.figure.draw_without_rendering()
    axes_box, pixels = axes.get_window_extent(), axes.transData.transform(points)
    label_boxes = [text.get_window_extent() for text in axes.texts]  # the scale bar's
    for point, name in zip(points[: 8 * _MAX_LABELS], names, strict=False):
        for offset in ((7, 5), (-7, 5), (7, -11), (-7, -11)):
            text = axes.annotate(
                format_label(name, _MAX_LABEL_CHARACTERS),
                tuple(point),
                offset,
                textcoords="offset points",
                ha="left" if offset[0] > 0 else "right",
            )
            text.set(size=8.5, in_layout=False, bbox=_LABEL_BOX_STYLE)
            box = text.get_window_extent()
            covers_points = (
                box.count_contains(pixels[:12]) or box.count_contains(pixels) > len(pixels) / 40
            )
            is_clear = not (covers_points or box.padded(9).count_overlaps(label_boxes))
            if is_clear and axes_box.contains(*box.min) and axes_box.contains(*box.max):
                label_boxes.append(box)
                break
            text.remove()
        if len(label_boxes) > _MAX_LABELS:
            return


def _draw_scale_bar(axes: Axes, points: FloatArray, extent_km: float) -> None:
    unit = 10 ** np.floor(np.log10(extent_km / 4))
    length_km = max(step * unit for step in (1, 2, 5) if step * unit <= extent_km / 4)
    left, bottom = points.min(axis=0) - [0, 0.06 * extent_km]
    axes.plot([left, left + length_km], [bottom, bottom], color=MUTED, linewidth=1)
    text = f"{formatting.format_compact(length_km)} km"
    axes.text(left + length_km + 0.015 * extent_km, bottom, text, va="center", size=8, color=MUTED)
