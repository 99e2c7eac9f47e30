import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.dates import date2num
from numpy.testing import assert_allclose, assert_array_equal

from geoab_tasks.reports import charts
from geoab_tasks.reports.canvas import ACCENT, FAINT, PALETTE, TEAL
from tests.reports.support import (
    UNSAFE_NAMES,
    assert_colors_follow_theme,
    draw_axes,
    get_legend_colors,
    list_svg_texts,
)

IDENTITY = pd.DataFrame(np.eye(4), index=UNSAFE_NAMES, columns=UNSAFE_NAMES)
RENDERERS = {
    "lines": lambda: charts.draw_lines(IDENTITY.set_axis(pd.date_range("2026-01-01", periods=4))),
    "bars": lambda: charts.draw_bars(pd.Series(range(4), UNSAFE_NAMES)),
    "horizontal_bars": lambda: charts.draw_bars(pd.Series(range(4), UNSAFE_NAMES), horizontal=True),
    "grouped_bars": lambda: charts.draw_grouped_bars(IDENTITY, stacked=True),
    "intervals": lambda: charts.draw_intervals(
        pd.DataFrame({"estimate": 1, "low": 0, "high": 2}, UNSAFE_NAMES)
    ),
    "histogram": lambda: charts.draw_histogram(
        [1, 2, np.nan], marks=dict.fromkeys(UNSAFE_NAMES, 1.5)
    ),
    "heatmap": lambda: charts.draw_heatmap(IDENTITY),
}
VALUES = pd.Series({"b": 3.0, "a": -1.0, "c": 2.0})
TABLE = pd.DataFrame({"test": [1.0, 2.0], "control": [4.0, 3.0], "buffer": [5.0, 7.0]}, ["x", "y"])


def get_tick_positions(axis):
    return {
        label.get_text(): position
        for label, position in zip(axis.get_ticklabels(), axis.get_ticklocs(), strict=True)
    }


def list_fill_colors(patches):
    return [to_hex(patch.get_facecolor()) for patch in patches]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("render_chart", RENDERERS.values(), ids=RENDERERS)
def test_labels_are_escaped_and_svg_is_deterministic(render_chart):
    svg = render_chart()
    assert set(UNSAFE_NAMES) <= list_svg_texts(svg)
    assert svg == render_chart()


@pytest.mark.parametrize("render_chart", RENDERERS.values(), ids=RENDERERS)
def test_every_color_is_a_css_variable_with_the_same_light_value(render_chart):
    assert_colors_follow_theme(render_chart())


def test_label_that_looks_like_a_color_is_unchanged():
    assert f"a: {ACCENT}" in list_svg_texts(charts.draw_bars(pd.Series({f"a: {ACCENT}": 1})))


def test_concurrent_rendering_equals_serial_rendering():
    renderers, style = list(RENDERERS.values()), dict(matplotlib.rcParams)
    with ThreadPoolExecutor(len(renderers)) as executor:
        svgs = list(executor.map(lambda render_chart: render_chart(), renderers))
    assert svgs == [render_chart() for render_chart in renderers]
    assert dict(matplotlib.rcParams) == style


@pytest.mark.parametrize(
    ("period_count", "frequency", "expected_labels"),
    [
        (1, "D", ["4 Jan", "5 Jan", "6 Jan"]),
        (2, "D", ["5 Jan", "6 Jan"]),
        (3, "D", ["5 Jan", "6 Jan", "7 Jan"]),
        (28, "D", ["5 Jan", "12 Jan", "19 Jan", "26 Jan", "2 Feb"]),
        (2, "7D", ["5 Jan", "7 Jan", "9 Jan", "11 Jan"]),
        (3, "7D", ["5 Jan", "12 Jan", "19 Jan"]),
        (52, "7D", ["Jan", "Apr", "Jul", "Oct", "Jan", "2027"]),
    ],
)
def test_date_ticks_are_whole_days(period_count, frequency, expected_labels):
    dates = pd.date_range("2026-01-05", periods=period_count, freq=frequency)
    svg = charts.draw_lines(pd.DataFrame({"share": 0.5}, dates), y_scale="percent")
    labels = {text for text in list_svg_texts(svg) if "%" not in text}
    assert labels == {"2026", *expected_labels}


def test_lines_plot_each_column_against_index():
    dates = pd.date_range("2026-01-01", periods=3)
    series = pd.DataFrame({"actual": [5, 7, 6], "predicted": [4, np.nan, 8]}, dates)
    axes = draw_axes(charts.draw_lines, series, dashed=["predicted"], x_label="Day", y_label="Sum")
    for line, column in zip(axes.lines, series, strict=True):
        assert_array_equal(line.get_xydata(), np.column_stack([date2num(dates), series[column]]))
    styles = [(line.get_color(), line.get_linestyle()) for line in axes.lines]
    assert styles == [(ACCENT, "-"), (TEAL, "--")]
    assert get_legend_colors(axes) == {"actual": ACCENT, "predicted": TEAL}
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Day", "Sum")


def test_lines_plot_band_level_marks_and_shade():
    axes = draw_axes(
        charts.draw_lines,
        pd.DataFrame({"lift": [2, 3, 4]}, [10, 20, 30]),
        band=([1, 2, 0], [3, 5, 9]),
        level=0.5,
        marks={"Planned": 20},
        shade=(15, 25),
    )
    (band,), (shade,), (_, level, mark), (label,) = (
        axes.collections,
        axes.patches,
        axes.lines,
        axes.texts,
    )
    expected_vertices = {(10, 1), (20, 2), (30, 0), (10, 3), (20, 5), (30, 9)}
    assert set(map(tuple, band.get_paths()[0].vertices)) == expected_vertices
    assert (shade.get_x(), shade.get_width()) == (15, 10)
    assert list(level.get_ydata()) == [0.5, 0.5]
    assert list(mark.get_xdata()) == [20, 20]
    assert (label.get_text(), label.xy[0]) == ("Planned", 20)


def test_each_axis_formats_ticks_in_its_own_scale():
    series = pd.DataFrame({"power": [0.0, 1.0]}, [0, 50_000])
    axes = draw_axes(charts.draw_lines, series, y_scale="percent")
    assert get_tick_positions(axes.xaxis)["20k"] == 20_000
    assert get_tick_positions(axes.yaxis)["40%"] == pytest.approx(0.4)


def test_vertical_bars_have_values_as_heights():
    axes = draw_axes(charts.draw_bars, VALUES, highlight=["a"])
    assert get_tick_positions(axes.xaxis) == {"b": 0, "a": 1, "c": 2}
    bars = [(bar.get_center()[0], bar.get_y(), bar.get_height()) for bar in axes.patches]
    assert_allclose(bars, [(0, 0, 3), (1, 0, -1), (2, 0, 2)], atol=1e-9)
    assert list_fill_colors(axes.patches) == [FAINT, ACCENT, FAINT]


def test_thinned_tick_labels_stay_under_their_bars():
    axes = draw_axes(charts.draw_bars, pd.Series(1.0, range(100, 150)))
    assert get_tick_positions(axes.xaxis) == {str(100 + index): index for index in range(0, 50, 5)}


def test_horizontal_bars_have_values_as_widths_from_top_to_bottom():
    axes = draw_axes(charts.draw_bars, VALUES, horizontal=True)
    assert get_tick_positions(axes.yaxis) == {"b": 0, "a": 1, "c": 2}
    assert axes.yaxis_inverted()
    bars = [(bar.get_center()[1], bar.get_x(), bar.get_width()) for bar in axes.patches]
    assert_allclose(bars, [(0, 0, 3), (1, 0, -1), (2, 0, 2)], atol=1e-9)
    assert list_fill_colors(axes.patches) == [ACCENT] * 3


def test_svg_bar_heights_are_proportional_to_values():
    paths = ElementTree.fromstring(charts.draw_bars(VALUES)).findall(".//{*}path")
    heights = []
    for path in (path for path in paths if ACCENT in path.get("style", "")):
        _, base_y, _, _, _, end_y, *_ = map(float, re.findall(r"[\d.]+", path.get("d")))
        heights.append(base_y - end_y)  # SVG's y axis points down.
    assert_allclose(np.array(heights) / heights[0], VALUES / 3, rtol=1e-3)
    assert heights[0] > 0


@pytest.mark.parametrize(
    ("stacked", "expected_starts", "expected_offsets"),
    [(False, [[0, 0]] * 3, [-0.24, 0, 0.24]), (True, [[0, 0], [1, 2], [5, 5]], [0, 0, 0])],
)
def test_grouped_bars_plot_each_cell(stacked, expected_starts, expected_offsets):
    axes = draw_axes(charts.draw_grouped_bars, TABLE, stacked=stacked)
    assert get_tick_positions(axes.yaxis) == {"x": 0, "y": 1}
    assert [
        [bar.get_width() for bar in bars] for bars in axes.containers
    ] == TABLE.T.values.tolist()
    assert [[bar.get_x() for bar in bars] for bars in axes.containers] == expected_starts
    centers = [[bar.get_center()[1] for bar in bars] for bars in axes.containers]
    assert_allclose(centers, np.add.outer(expected_offsets, [0, 1]), atol=1e-9)
    assert list_fill_colors(axes.patches) == [ACCENT, ACCENT, TEAL, TEAL, PALETTE[2], PALETTE[2]]
    assert get_legend_colors(axes) == {"test": ACCENT, "control": TEAL, "buffer": PALETTE[2]}


def test_intervals_plot_bounds_and_highlight_those_that_exclude_level():
    estimates = pd.DataFrame(
        {"high": [4, 3, 0.5], "estimate": [3, 2, 0], "low": [2, 0.5, -1]},
        ["above", "overlapping", "below"],
    )
    axes = draw_axes(charts.draw_intervals, estimates, level=1)
    intervals, points = axes.collections
    assert get_tick_positions(axes.yaxis) == {"above": 0, "overlapping": 1, "below": 2}
    expected_segments = [[(2, 0), (4, 0)], [(0.5, 1), (3, 1)], [(-1, 2), (0.5, 2)]]
    assert_array_equal(intervals.get_segments(), expected_segments)
    assert_array_equal(points.get_offsets(), [(3, 0), (2, 1), (0, 2)])
    assert list(map(to_hex, intervals.get_colors())) == [ACCENT, FAINT, ACCENT]
    assert list(axes.lines[0].get_xdata()) == [1, 1]


def test_histogram_counts_finite_values():
    values = [0, 0.5, 0.9, 1.5, 2.5, 3, np.nan, np.inf]
    axes = draw_axes(charts.draw_histogram, values, bins=3, marks={"Observed": 2.2})
    bars = [(bar.get_center()[0], bar.get_height()) for bar in axes.patches]
    assert_allclose(bars, [(0.5, 3), (1.5, 1), (2.5, 2)])
    assert list(axes.lines[0].get_xdata()) == [2.2, 2.2]


def test_heatmap_colors_and_labels_each_cell():
    table = pd.DataFrame({"a": [-0.5, 0.25], "b": [0.5, np.nan], "c": [0.0, 0.1]}, ["x", "y"])
    axes = draw_axes(charts.draw_heatmap, table, scale="percent", digits=0)
    (mesh,) = axes.collections
    assert_array_equal(mesh.get_array().filled(np.nan), table)
    assert mesh.get_clim() == (-0.5, 0.5)
    assert [to_hex(mesh.to_rgba(value)) for value in (-0.5, 0.5)] == [TEAL, ACCENT]
    assert mesh.to_rgba(0.0)[3] < 0.01
    assert get_tick_positions(axes.xaxis) == {"a": 0.5, "b": 1.5, "c": 2.5}
    assert get_tick_positions(axes.yaxis) == {"x": 0.5, "y": 1.5}
    assert axes.yaxis_inverted()
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (0.5, 0.5): "−50%",
        (1.5, 0.5): "50%",
        (2.5, 0.5): "0%",
        (0.5, 1.5): "25%",
        (1.5, 1.5): "–",
        (2.5, 1.5): "10%",
    }


def test_heatmap_applies_limit_and_can_omit_labels():
    axes = draw_axes(charts.draw_heatmap, TABLE, limit=2, digits=None)
    assert axes.collections[0].get_clim() == (-2, 2)
    assert not axes.texts
